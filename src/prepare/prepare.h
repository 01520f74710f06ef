/* Turns a template into a blueprint, by building in sandboxes each layer that is not cached. */
#pragma once

#include "base/progress.h"
#include "config/settings.h"
#include "control/control.h"

typedef struct Flights Flights;

/* Safe between threads. */
typedef struct {
    Settings *settings;
    Store *store;
    Registry *registry;
    char *builtins; /* the folder of the built-in templates */
    DigestCache *digests;
    Flights *flights;
    Controls *controls;
    Wait lifetime; /* ends only with hutchd: for a build that must outlast an impatient client */
} Preparer;

Preparer *preparer_new(Settings *settings, Store *store, Registry *registry);
void preparer_free(Preparer *preparer);

/* Each may be NULL. */
typedef struct {
    char *template;
    char *image;
    Step *setup;
    char **inputs; /* "NAME=PATH", "NAME=PATH@sha256:HEX", or "NAME=" for no file of one's own */
} Recipe;

void recipe_clear(Recipe *recipe);

typedef enum {
    BUILD_NOTHING, /* what is missing is ERROR_NOT_PREPARED */
    BUILD_MISSING,
    BUILD_ANEW, /* resolves the image's tag and runs every step, whatever is cached */
} Effort;

/* One caller's request. */
typedef struct {
    Preparer *preparer;
    Effort effort;
    Progress progress;
    Wait wait;
    bool remembers; /* the recipe's inputs become the template's own */
    bool has_built; /* set once it has added a layer */
} Job;

Blueprint *prepare(Job *job, const Recipe *recipe, GError **error);

/* What prepare() would build, with nothing built yet. */
Template *prepare_template(const Preparer *preparer, const Recipe *recipe, GError **error);

/* Keeps the layers within the budget, if the job has added any. */
void job_tidy(const Job *job);

/* The built-ins, as the API shows them. */
json_t *prepare_list(Preparer *preparer, GError **error);

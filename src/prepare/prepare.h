/* Turns a template into a blueprint, by building in sandboxes each layer that is not cached. */
#pragma once

#include "base/progress.h"
#include "config/config.h"
#include "sandbox/sandbox.h"

typedef struct Flights Flights;

/* Safe between threads. */
typedef struct {
    const Config *config;
    Store *store;
    Registry *registry;
    char *builtins; /* the folder of the built-in templates */
    DigestCache *digests;
    Flights *flights;
} Preparer;

Preparer *preparer_new(const Config *config, Store *store, Registry *registry);
void preparer_free(Preparer *preparer);

/* Each may be NULL. */
typedef struct {
    char *template;
    char *image;
    Step *setup;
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
    bool has_built; /* set once it has added a layer */
} Job;

Blueprint *prepare(Job *job, const Recipe *recipe, GError **error);

/* The built-ins, as the API shows them. */
json_t *prepare_list(Preparer *preparer, GError **error);

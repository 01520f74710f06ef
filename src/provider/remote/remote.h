/* The provider "remote", whose sandboxes are on runners: other machines that have dialled in.
 *
 * A runner's name is unique in a home. A runner is one user's, or with a NULL user the operator's.
 * Everything here is safe between threads. */
#pragma once

#include "auth/principal.h"
#include "config/settings.h"
#include "provider/provider.h"
#include "store/database.h"

typedef struct Runners Runners;

/* Admits no runner yet. It is freed by its provider's `close`. */
Runners *runners_open(Settings *settings, Database *database, GError **error);

/* A wish names its runner, or else gets the holder's first. */
Provider *runners_provider(Runners *runners);

/* Makes the runners' port follow the settings as they are now. The first call must come after the
 * sandboxes have been adopted, since a runner deletes those that it is not told of. */
bool runners_listen(Runners *runners, GError **error);

/* Must come before the sandboxes are closed, for the same reason. Takes NULL. */
void runners_stop_admitting(Runners *runners);

typedef enum {
    RUNNER_UNKNOWN, /* or another user's */
    RUNNER_AWAY,
    RUNNER_CONNECTED,
} RunnerState;

RunnerState runners_state(Runners *runners, const char *user, const char *name);

/* The name of the user's runner that has been connected the longest, or NULL. */
char *runners_first_connected(Runners *runners, const char *user);

/* A digest of its provider, workspace, shell and user, or NULL if it has never connected. When this
 * changes, the sandboxes on it are stopped for good. */
char *runners_setup(Runners *runners, const char *name);

/* Whether skills/ and agents/ are to be copied to it. */
bool runners_syncs(Runners *runners, const char *name);

/* The rest act for a principal, and give runners as the API shows them. The operator has all. */
json_t *runners_list(Runners *runners, const Principal *principal);

/* The answer has its token, which is not kept, and the line that joins it. */
json_t *runners_add(Runners *runners, const Principal *principal, const char *name, GError **error);

/* Revokes its token, and hangs up on it. */
bool runners_remove(Runners *runners, const Principal *principal, const char *name, GError **error);

typedef struct {
    bool assigns; /* for the operator alone */
    char *user;
    bool switches_sync, sync;
} RunnerChanges;

json_t *runners_change(Runners *runners, const Principal *principal, const char *name,
                       RunnerChanges changes, GError **error);

/* The answer of a runner's own model to "llm_generate" or "llm_models". Takes over `body`. */
json_t *runners_ask_model(Runners *runners, const Principal *principal, const char *name,
                          const char *type, json_t *body, Wait wait, GError **error);

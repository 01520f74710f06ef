/* The sandboxes of sessions, within their budgets. A seat is a session's claim on one sandbox, and
 * is kept in that sandbox's record. One that has been idle too long is stopped, and so is the
 * longest idle when another needs the room. */
#pragma once

#include "session/session.h"

#define FOLLOWS_SETTINGS "follows_settings" /* a key of a seat */

Seats *seats_open(Registry *registry, Settings *settings, Watcher *watcher);
void seats_close(Seats *seats);

/* The sandbox at this key, running or not; or NULL. */
Sandbox *seats_find(Seats *seats, const char *key);

typedef struct {
    const char *key; /* NULL to use `sandbox`, which may have no seat */
    Sandbox *sandbox;
    const char *user;    /* NULL for the operator, who has no budget but the one for all */
    const char *session; /* NULL where all the user's sessions share it */
    Sandbox *(*make)(void *context, json_t *seat, Wait wait, GError **error);
    bool (*wake)(void *context, Sandbox *sandbox, Wait wait, GError **error);
    void *context;

    bool is_pooled; /* it shares the budget of the settings' "bay", and counts against no other */
} Tenant;

/* The tenant's sandbox, running. A budget that only busy sandboxes fill is ERROR_EXHAUSTED. */
SandboxInUse *seats_take(Seats *seats, const Tenant *tenant, Wait wait, GError **error);

/* Of Sandbox: those with a seat that the principal holds, the oldest first. */
GPtrArray *seats_list(Seats *seats, const Principal *principal);

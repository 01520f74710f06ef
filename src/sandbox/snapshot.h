/* A sandbox's files as a layer, and what comes of that: snapshots, forks and built steps. */
#pragma once

#include "sandbox/sandbox.h"

/* These three give snapshots as the API shows them. `name` may be NULL. */
json_t *snapshot_take(Sandbox *sandbox, const char *name, bool replace, Wait wait, GError **error);
json_t *snapshot_describe(Store *store, const char *name, GError **error);
json_t *snapshot_list(Store *store);

/* The first and last steps of snapshot_take(), for layers that came from elsewhere. */
bool snapshot_check_name(Store *store, const char *name, bool replace, GError **error);
json_t *snapshot_keep(Store *store, Blueprint *blueprint, const char *name, bool replace,
                      GError **error);

/* What to make a sandbox from. It has all of its source's settings but the mounts. */
Blueprint *snapshot_restore(Store *store, const char *name, GError **error);

bool snapshot_remove(Registry *registry, const char *name, GError **error);

/* Of Sandbox: copies with the same settings and mounts, all of them or none. */
GPtrArray *sandbox_fork(Sandbox *sandbox, unsigned count, Lifetime lifetime, Wait wait,
                        GError **error);

/* Stops a sandbox for good, and makes what it wrote the layer that is cached under `key`. */
Layer *sandbox_commit(Sandbox *sandbox, const char *key, GError **error);

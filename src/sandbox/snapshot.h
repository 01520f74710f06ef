/* A sandbox's files as a layer, and what comes of that: snapshots, forks and built steps. */
#pragma once

#include "sandbox/sandbox.h"

/* What is saved, or restored. */
typedef enum {
    STATE_UNSET,
    STATE_FILESYSTEM,
    STATE_MEMORY, /* the files, and the processes too */
} SnapshotState;

FieldReader read_snapshot_state;

/* These three give snapshots as the API shows them. `name` may be NULL. With `tools`, the layer
 * that has CRIU, the snapshot holds the sandbox's memory too. */
json_t *snapshot_take(Sandbox *sandbox, const char *name, bool replace, Layer *tools, Wait wait,
                      GError **error);
json_t *snapshot_describe(Store *store, const char *name, GError **error);
json_t *snapshot_list(Store *store);

/* The first and last steps of snapshot_take(), for layers that came from elsewhere. */
bool snapshot_check_name(Store *store, const char *name, bool replace, GError **error);
json_t *snapshot_keep(Store *store, Blueprint *blueprint, const char *name, bool replace,
                      GError **error);

/* What to make a sandbox from. It has all of its source's settings but the mounts. */
Blueprint *snapshot_restore(Store *store, const char *name, GError **error);

typedef struct {
    Layer *layer;   /* a lease; NULL if gc has taken it */
    json_t *mounts; /* its source's */
} SavedMemory;

void saved_memory_clear(SavedMemory *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SavedMemory, saved_memory_clear)

/* False if the snapshot was taken without. */
bool snapshot_find_memory(Store *store, const char *name, SavedMemory *saved);

bool snapshot_remove(Registry *registry, const char *name, GError **error);

/* Of Sandbox: copies with the same settings and mounts, all of them or none. */
GPtrArray *sandbox_fork(Sandbox *sandbox, unsigned count, Lifetime lifetime, Wait wait,
                        GError **error);

/* Stops a sandbox for good, and makes what it wrote the layer that is cached under `key`. */
Layer *sandbox_commit(Sandbox *sandbox, const char *key, GError **error);

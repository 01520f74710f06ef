/* Chooses GPUs for sandboxes, and leases them.
 *
 * A lease is a lock on the GPU's device file, which the sandbox's PID 1 holds. So it lasts exactly
 * as long as the sandbox runs, whatever becomes of hutchd, and other homes respect it too. */
#pragma once

#include "provider/native/driver.h"
#include "provider/native/state.h"

typedef struct {
    int lock;
    char *devices[4]; /* the files that the sandbox needs. These and what follows are borrowed. */
    const Gpu *gpu;
    char **driver_files; /* as in Driver */
    const char *layer;   /* has the places for them */
} GpuLease;

#define NO_GPU_LEASE ((GpuLease){.lock = -1})

void gpu_lease_clear(GpuLease *lease);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GpuLease, gpu_lease_clear)

/* `allowed` has choices, as a GpuWish has, or is NULL for all. The host is first examined when a
 * GPU is asked for. */
Gpus *gpus_new(Launcher *launcher, char *const *allowed);
void gpus_free(Gpus *gpus);

/* Fails unless the host has a GPU that would do, free or not. */
bool gpus_check(Gpus *gpus, const GpuWish *wish, GError **error);

/* Takes the first free one that will do. It gives a sandbox that is ending a moment to let go. */
bool gpus_lease(Gpus *gpus, const GpuWish *wish, GpuLease *lease, GError **error);

/* Each GPU and what keeps it from being used; or the cause of there being none. */
char *gpus_report(Gpus *gpus);

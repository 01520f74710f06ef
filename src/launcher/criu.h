/* One run of CRIU. It must be the host's root, and works on what a guest has shaped, so it gets a
 * read-only root of its own with nothing of the host's files, no network, and fewer capabilities.
 */
#pragma once

#include "launcher/mounts.h"

#define CRIU_IMAGES "/images"
#define CRIU_SCRATCH "/run" /* a mount may be given any place below this */

typedef struct {
    const MemoryOrder *order;
    GStrvBuilder *arguments;
    Mounts mounts; /* what else it is to see */
    bool restores; /* then it runs in the order's cgroups, and the images are read-only */

    /* Called where its hook waits, with the first process of the restore. False calls that off. */
    bool (*attend)(void *context, pid_t init, GError **error);
    void *context;
} Criu;

/* With the arguments that a dump and a restore must agree on. It inherits only the descriptors
 * that are opened for it afterwards. */
Criu criu_new(const MemoryOrder *order, bool restores);

/* Runs it to its end. A failure is told in its own words. */
bool criu_run(Criu *criu, GError **error);

/* Names an external mount in the images. */
char *criu_mount_key(const char *place);

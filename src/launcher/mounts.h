/* Mounts that are made while the host is in sight, and attached once it no longer is. No path in
 * the sandbox can then lead out of it, and no link is followed to a destination. */
#pragma once

#include "launcher/worker.h"

typedef struct {
    GArray *list;
    bool writes_as_host_root; /* what the guest writes to one of them belongs to the host's root */
} Mounts;

Mounts mounts_new(void);

/* Takes over `tree`, which is -1 with errno set if it could not be made. */
bool mounts_add(Mounts *mounts, int tree, const char *destination, GError **error);

/* The user's mounts, as BootOrder lists them. Under root they are idmapped, which must happen
 * outside the sandbox's user namespace; for an ordinary user, this must happen inside it. */
bool mounts_add_users(Mounts *mounts, const Worker *worker, char **triples, GError **error);

/* Attaches all in order, making the places that are missing. */
bool mounts_attach(Mounts *mounts, GError **error);

/* A detached copy of the tree at `path`, with these MOUNT_ATTR_ flags added. -1 with errno set. */
int mount_copy(int dir, const char *path, unsigned attributes);

/* A detached new filesystem. `options` holds pairs of a key and a value, then NULL. */
int mount_new(const char *type, const char *const *options, unsigned attributes);

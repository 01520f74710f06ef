/* The sandbox's users. Its /etc/passwd may be anything, even a FIFO, so only helpers call these. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "guest/setting.h"
#include "wire/protocol.h"

enum {
    GROUPS_MAX = 256
};

typedef struct {
    bool is_own; /* the guest runs as this user already */
    uid_t uid;
    gid_t gid;
    gid_t groups[GROUPS_MAX];
    size_t group_count;
    char name[LOGIN_NAME_MAX];
    char home[PATH_MAX];
    char shell[PATH_MAX];
} Identity;

/* Looks up the actor's user, and moves to its working directory. On failure, `failure` gets a
 * FAILED frame. */
bool identity_prepare(Identity *identity, const Setting *setting, Actor actor, Buffer *failure);

/* Becomes that user for good. */
bool identity_assume(const Identity *identity);

/* As `mkdir -p`. */
bool make_folders(const char *path);

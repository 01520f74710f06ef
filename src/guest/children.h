/* PID 1's children. It forks helpers: a reaper for each command, and a worker for each request that
 * may block. A command's orphans stay with its reaper, so any other child of PID 1 is what is left
 * of a tree whose reaper was killed. Killing those until there are none ends the whole tree,
 * however its processes have changed their groups and sessions. */
#pragma once

#include <sys/types.h>

#include "wire/buffer.h"

typedef struct {
    Buffer helpers; /* of pid_t */
    bool strays;    /* some may be alive */
} Children;

/* As fork(). The helper has closed all descriptors past stdio but `keep`, and the kernel prefers it
 * to PID 1 when memory runs out. */
pid_t children_fork(Children *children, const int *keep, size_t count);

/* Reaps until a helper is among the dead, and returns that one; 0 when no more have died. */
pid_t children_reap(Children *children);

void children_kill_strays(Children *children);

/* The guest's children. It forks helpers: a reaper for each command, and a worker for each request
 * that may block. A command's orphans stay with its reaper, so any other child of the guest is what
 * is left of a tree whose reaper was killed. Killing those until there are none ends the whole
 * tree, however its processes have changed their groups and sessions. */
#pragma once

#include <sys/types.h>

#include "wire/buffer.h"

typedef struct {
    Buffer helpers;  /* of pid_t */
    bool expendable; /* the kernel is to prefer helpers to the guest when memory runs out */
    bool strays;     /* some may be alive */
} Children;

/* As fork(). The helper has closed all descriptors past stdio but `keep`. */
pid_t children_fork(Children *children, const int *keep, size_t count);

/* Reaps until a helper is among the dead, and returns that one; 0 when no more have died. */
pid_t children_reap(Children *children);

void children_kill_strays(Children *children);

/* Kills and reaps every descendant of a subreaper, but for those that it may not signal. */
void children_end_all(void);

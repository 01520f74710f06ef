/* Builds a sandbox's filesystem, from inside its new namespaces. */
#pragma once

#include "launcher/mounts.h"

#define WORK_FOLDER "work" /* these two are in a sandbox's folder */
#define RUN_FOLDER "run"

/* Detached, for root_enter(). -1 with errno set. */
int root_new_proc(void);

/* Becomes guest root, and ends with the overlay as the root and working directory, and nothing of
 * the host's in sight but what the order shows. `folder` is the sandbox's own, and `proc` is taken
 * over. */
bool root_enter(const Worker *worker, const BootOrder *order, int folder, int proc, Mounts *users,
                GError **error);

/* Makes the mount that is the working directory the root, and detaches the last one. */
bool root_pivot(GError **error);

/* Builds a sandbox's filesystem, from inside its new namespaces. */
#pragma once

#include "launcher/mounts.h"

#define WORK_FOLDER "work" /* these two are in a sandbox's folder */
#define RUN_FOLDER "run"

/* Becomes guest root, and ends with the overlay as the root and working directory, and nothing of
 * the host's in sight but what the order shows. `folder` is the sandbox's own. */
bool root_enter(const Worker *worker, const BootOrder *order, int folder, Mounts *users,
                GError **error);

/* Makes the mount that is the working directory the root, and detaches the last one. */
bool root_pivot(GError **error);

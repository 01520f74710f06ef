/* A sandbox that may run containers has CAP_SYS_ADMIN. It has that only in a second user namespace,
 * inside the one that made its mounts, so the kernel locks them: none can be removed or made
 * writable. Its first process takes the two steps below, around root_enter(). */
#pragma once

#include "launcher/mounts.h"

/* While the host is in sight. Adds the containers' folder to `users`, and fills `cgroups`. */
bool nesting_gather(const BootOrder *order, int folder, Mounts *users, Mounts *cgroups,
                    GError **error);

/* Moves into the inner user namespace, with a network, IPC and host name that it may manage. */
bool nesting_enter(const Worker *worker, const BootOrder *order, Mounts *cgroups, GError **error);

/* Whether the cgroups that the order delegates are on v2. */
bool nesting_is_on_v2(const BootOrder *order);

OrderHandler order_remove_cgroups;

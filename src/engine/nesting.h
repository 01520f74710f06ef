/* What hutchd and the launcher agree on about a sandbox that may run containers. */
#pragma once

#include "wire/protocol.h"

#define GUEST_CGROUPS "/sys/fs/cgroup"
#define GUEST_CONTAINERS_DATA "/var/lib/docker"

/* Below the cgroup that holds a sandbox's limits: the one that the guest may manage. */
#define CGROUP_SUBTREE "guest"

/* In a sandbox's folder. It is laid out as a layer, at a path that no guest can write. */
#define CONTAINERS_FOLDER "containers"
#define CONTAINERS_SHELL GUEST_FOLDER "/containers"
#define CONTAINERS_IN_LAYER CONTAINERS_SHELL "/data"
#define CONTAINERS_DATA CONTAINERS_FOLDER CONTAINERS_IN_LAYER

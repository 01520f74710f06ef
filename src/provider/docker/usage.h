/* What a container uses, read from its cgroups: the engine would take longer than a command. */
#pragma once

#include "engine/cgroup.h"

/* It points into itself, so it is never copied. Zeroed, it counts nothing. */
typedef struct {
    Cgroup cgroup; /* for cgroup_count() */
    Hierarchy hierarchies[CONTROLLER_COUNT];
} Usage;

/* Finds the cgroups of the peer of `connection`, where hutchd can see them and they are those of
 * the container with that id. */
void usage_find(Usage *usage, int connection, const char *container_id);

void usage_clear(Usage *usage);

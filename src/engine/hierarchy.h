/* The cgroups below which this hutchd, and earlier ones of its home, make those of sandboxes. */
#pragma once

#include "base/error.h"

typedef enum {
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_CPU,
    CONTROLLER_CPUACCT,
    CONTROLLER_FREEZER,
    CONTROLLER_COUNT,
} Controller;

typedef struct {
    char *path;
    bool v2;
    bool current;         /* else only adopted sandboxes are there */
    unsigned controllers; /* a bit for each Controller */
} Hierarchy;

/* Of Hierarchy: those that we may write to, each controller in at most one current one. On cgroup
 * v2 this moves hutchd into a leaf, so it comes before the launcher starts. */
GArray *hierarchies_load(const char *home, GError **error);

bool hierarchies_have(const GArray *hierarchies, Controller controller);

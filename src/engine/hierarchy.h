/* The cgroups below which this hutchd, and earlier ones of its home, make those of sandboxes. */
#pragma once

#include "base/error.h"

/* On cgroup v2, hutchd lives in a cgroup of this name, and those of sandboxes are beside it. */
#define HIERARCHY_LEAF "hutchd-leaf"

/* It exists on a host that systemd runs. */
#define SYSTEMD_FOLDER "/run/systemd/system"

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
 * v2 this may move hutchd into the leaf, so it comes before the launcher starts. */
GArray *hierarchies_load(const char *home, GError **error);

bool hierarchies_have(const GArray *hierarchies, Controller controller);

/* Whether a guest can be given a subtree of it, or of any of them. */
bool hierarchy_can_delegate(const Hierarchy *hierarchy);
bool hierarchies_can_delegate(const GArray *hierarchies);

/* What a v1 hierarchy is called in /sys/fs/cgroup: "cpu,cpuacct", and also each of the two. */
char **hierarchy_names(const Hierarchy *hierarchy);

/* Gives the children of the v2 cgroup `dir` all that it has. */
void hierarchy_pass_controllers_on(int dir);

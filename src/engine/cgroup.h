/* One sandbox's cgroup: a folder of the same name in each hierarchy, v1 or v2. */
#pragma once

#include <stdint.h>

#include "engine/hierarchy.h"
#include "engine/launcher.h"
#include "wire/wait.h"

typedef struct {
    char name[48];
    const Hierarchy *of[CONTROLLER_COUNT]; /* NULL for a controller that it does not have */
    bool delegated;
} Cgroup;

/* Zero is no limit. */
typedef struct {
    double cpu;
    uint64_t memory;
    int64_t pids;
} Limits;

typedef enum {
    COUNTER_MEMORY,
    COUNTER_CPU_MICROSECONDS,
    COUNTER_PIDS,
    COUNTER_OOM_KILLS,
    COUNTER_COUNT,
} Counter;

/* Sets the limits that have a controller. On failure, the caller still removes it. */
bool cgroup_create(Cgroup *cgroup, const GArray *hierarchies, const char *handle,
                   const Limits *limits, GError **error);

/* Makes a subtree below the limits, which is guest root's, for all the sandbox's processes. */
bool cgroup_delegate(Cgroup *cgroup, const IdRange *ids, GError **error);

/* Two strings for each mount of that subtree: its folder, and its place in the sandbox. */
char **cgroup_delegated_mounts(const Cgroup *cgroup);

/* Finds what there is of a cgroup that an earlier hutchd made. */
void cgroup_find(Cgroup *cgroup, const GArray *hierarchies, const char *handle);

/* The folders of one version that its first process joins, each once. */
char **cgroup_folders(const Cgroup *cgroup, bool v2);

/* -1 for what is not counted. */
int64_t cgroup_count(const Cgroup *cgroup, Counter counter);

/* Needs the freezer. Freezing returns once every process stands still. */
bool cgroup_freeze(const Cgroup *cgroup, bool frozen, Wait wait, GError **error);

/* Kills all that is in it, as is needed for what has joined from outside the sandbox. Needs the
 * freezer. */
void cgroup_kill(const Cgroup *cgroup);

/* Once its processes have ended. */
void cgroup_remove(Cgroup *cgroup, Launcher *launcher);

/* A sandbox's first process, from its clone to the exec of hutch-guest. */
#pragma once

#include "launcher/mounts.h"

typedef struct {
    const Worker *worker;
    const BootOrder *order;
    Mounts users;
    GArray *cgroup_tasks; /* a descriptor for each v1 hierarchy */
    int parent;           /* brings a byte once the ids are mapped, and closes at the exec */
} Init;

/* Answers `parent` DONE twice: with the folder sys of its /proc, and just before the exec. Answers
 * FAILED at any failure. */
_Noreturn void init_run(Init *init);

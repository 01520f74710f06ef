/* A machine's processes in a layer of their own. It lies on the layer with CRIU, which so stays as
 * long as it does, and is never part of a root. It holds CRIU's images, the kernel's version, and
 * the runtime layer that PID 1 runs from, which a later Hutch would not have. */
#pragma once

#include "provider/native/state.h"

/* The Provider call of that name. */
bool memory_check(Provider *provider, const MachineSpec *spec, GError **error);

/* A machine that is frozen. */
typedef struct {
    const char *folder;
    int init;
    const Cgroup *cgroup;
} Frozen;

bool memory_save(Native *native, Frozen machine, const Layer *tools, Draft *draft, GError **error);

/* As launcher_boot(), but the machine has the processes that are saved in `memory`. */
int memory_restore(Native *native, const Layer *memory, const BootOrder *order, int *tap,
                   GError **error);

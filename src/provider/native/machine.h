/* One native machine: its folder, cgroup and PID 1. These are the Provider calls of the same names.
 */
#pragma once

#include "provider/native/state.h"

Machine *machine_create(Native *native, const MachineSpec *spec, GError **error);

/* Destroys it promptly, and releases it. */
void machine_discard(Machine *machine);

/* With no `spec`, its network is left as it is. */
Machine *machine_adopt(Provider *provider, const char *handle, const MachineSpec *spec);

Enforcers machine_enforcers(Machine *machine, bool runs, const MachineSpec *spec);
bool machine_start(Machine *machine, const MachineSpec *spec, GError **error);
bool machine_freeze(Machine *machine, bool frozen, Wait wait, GError **error);
bool machine_go_offline(Machine *machine, GError **error);
void machine_kill(Machine *machine);
bool machine_stop(Machine *machine, bool durably, GError **error);
void machine_destroy(Machine *machine, bool promptly);
void machine_release(Machine *machine);
int machine_connect(Machine *machine, Wait wait);
int machine_exit_fd(Machine *machine);
int64_t machine_count(Machine *machine, Counter counter);
char *machine_gpu(Machine *machine);
bool machine_written(Machine *machine, uint64_t *size, GError **error);
bool machine_capture(Machine *machine, Draft *draft, bool last, GError **error);
bool machine_save_memory(Machine *machine, const Layer *tools, Draft *draft, GError **error);

/* The calls of provider.h that concern one machine. */
#pragma once

#include "provider/provider.h"

/* Fills in all the calls on a machine but `destroy`. */
void docker_machine_calls(Provider *provider);

/* Takes over `handle`. It finds out whether the container runs, without the engine's help. */
Machine *docker_machine_open(Provider *provider, const char *home, char *handle,
                             const MachineSpec *spec);

/* Brings a container up, with hutch-guest as its first process. */
#pragma once

#include "provider/docker/container.h"
#include "provider/provider.h"

/* The limits that this engine can keep, or -1. It would drop the others with a mere warning. */
LimitSet boot_keepable_limits(Engine engine, GError **error);

/* Makes the container if there is none. It does not wait for the guest to listen. */
bool boot_container(Container *container, const MachineSpec *spec, GError **error);

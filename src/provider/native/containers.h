/* The host's side of a machine that may run containers.
 *
 * Their overlays cannot stand on the machine's own, so they have a real folder beside its upper. A
 * snapshot's layer holds all of that folder, and a machine made from it starts with a copy. */
#pragma once

#include "provider/native/state.h"

/* Fails, and says why, if this host cannot. */
bool containers_check(Provider *provider, GError **error);

/* Before each boot. Makes what is missing in `folder`, and the subtree of `cgroup`. */
bool containers_prepare(Native *native, const char *folder, Cgroup *cgroup, const MachineSpec *spec,
                        GError **error);

/* The trees that a machine has written, in the order in which they make a layer. */
char **containers_and_upper(const Native *native, const char *folder);

/* The layers that hutchd writes itself, in the home's `runtime`. Each is named by its content,
 * so a sandbox that outlives an upgrade keeps the one that it booted with. Snapshots hold none.
 *
 * The runtime layer is every sandbox's topmost: hutch-guest, mount points and network settings.
 * The skeleton is the lowest of a sandbox with the host's programs: what these need around them. */
#pragma once

#include "provider/native/driver.h"
#include "provider/native/state.h"

bool runtime_install(Native *native, GError **error);

/* The layer of sandboxes with a GPU: places for the driver's files, and what makes programs find
 * them. Returns its path in the home. One call at a time. */
char *runtime_install_driver(Launcher *launcher, const Driver *driver, GError **error);

/* Removes those of other versions. No sandbox may be running. */
void runtime_sweep(const Native *native);

/* The part of a snapshot that holds a sandbox's processes. */
#pragma once

#include "sandbox/sandbox.h"

/* Fails if it is known beforehand that this sandbox's memory cannot be saved. */
bool sandbox_check_memory(Sandbox *sandbox, GError **error);

/* Under `changing`. Fills `files` and `memory` at one moment, and leaves the sandbox as it was.
 * `tools` is the layer with CRIU. */
bool sandbox_save_memory(Sandbox *sandbox, const Layer *tools, Draft *files, Draft *memory,
                         Wait wait, GError **error);

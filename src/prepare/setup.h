/* Runs a setup script in a sandbox. */
#pragma once

#include "base/progress.h"
#include "sandbox/registry.h"

/* The script starts in a folder that holds it and its inputs, and that is removed afterwards.
 * Failure is ERROR_SETUP, with its last output. */
bool setup_run(Sandbox *sandbox, const Step *step, Progress progress, Wait wait, GError **error);

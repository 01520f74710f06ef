/* Runs a setup script in a sandbox. */
#pragma once

#include "base/progress.h"
#include "sandbox/files.h"

/* The script starts in a folder that holds it and its inputs, and that is removed afterwards.
 * Failure is ERROR_SETUP, with its last output. */
bool setup_run(Sandbox *sandbox, const Step *step, Progress progress, Wait wait, GError **error);

/* The same, with `packer` in place of step_pack(). */
bool setup_run_packed(Sandbox *sandbox, const Step *step, ArchiveWriter *packer, const void *source,
                      Progress progress, Wait wait, GError **error);

/* Removes what was lent to a script. A tidy one may have done so already. */
bool setup_remove_folder(Sandbox *sandbox, const char *folder, Wait wait, GError **error);

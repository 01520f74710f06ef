/* What a sandbox uses of the host. Asking is no use of the sandbox, and its guest has no say. */
#pragma once

#include "sandbox/sandbox.h"

/* -1 for what is not counted, or while it is stopped. */
int64_t sandbox_count(Sandbox *sandbox, Counter counter);

/* The bytes that it had written when it was last measured, or -1. Measuring walks its files, so it
 * is done only with `may_measure`, and the more rarely the longer it takes. */
int64_t sandbox_disk_usage(Sandbox *sandbox, bool may_measure);

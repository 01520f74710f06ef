/* Whether a sandbox is in use. It is while a request to its guest is open, or a caller says so; a
 * command in the background does not count. */
#pragma once

#include "sandbox/registry.h"

/* These take and drop a reference too. */
typedef Sandbox SandboxInUse;
SandboxInUse *sandbox_use(Sandbox *sandbox);
void sandbox_unuse(SandboxInUse *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SandboxInUse, sandbox_unuse)

#define IN_USE INT64_MAX

/* When its last use ended, on the clock of wall_clock_ms(); or IN_USE. */
int64_t sandbox_idle_since(Sandbox *sandbox);

/* Stops it, unless it has been used after `time`. */
void sandbox_stop_if_idle(Sandbox *sandbox, int64_t time);

/* Starts a sandbox's services after a boot. From then on its guest looks after them. */
#pragma once

#include "sandbox/registry.h"

/* One at a time, each once the one before it is ready. `services` may be NULL. */
bool services_start(Sandbox *sandbox, const GPtrArray *services, Wait wait, GError **error);

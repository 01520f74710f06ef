/* Finds a slip in sandbox.mode, with no daemon. */
#pragma once

#include "config/config.h"

/* Fails for one that is neither built in, nor a plugin's name, nor has had sandboxes. That is only
 * worth a warning, since a plugin may offer any name. */
bool config_check_mode(const Config *config, const char *home, GError **error);

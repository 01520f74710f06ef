/* Whose tools a command means, and where they act. */
#pragma once

#include "cli/options.h"

/* The SandboxOptions on the command line. With none, the object is empty. */
json_t *caller_options(const Invocation *invocation, GError **error);

/* A URL's query, with its "?", from --user, --session and --sandbox, and `sandbox_options`. */
char *caller_query(const Invocation *invocation, const json_t *sandbox_options);

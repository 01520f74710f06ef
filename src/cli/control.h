/* Calls to a sandbox's controls. */
#pragma once

#include "cli/options.h"

/* Calls the sandbox that is the first operand. A binary result is saved as `file`, or with NULL or
 * "-" written to stdout, and gives null. */
json_t *control_request(const Invocation *invocation, const char *control, const char *method,
                        const json_t *arguments, const char *file, GError **error);

/* Whether `file`, which may be NULL, is named as a JPEG is. */
bool names_jpeg(const char *file);

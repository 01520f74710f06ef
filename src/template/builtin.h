/* The built-in templates: NAME.toml in one folder, where a name may have slashes in it. */
#pragma once

#include "base/error.h"

/* The file of "coding", "coding@1" or "builtin:coding@1", or NULL. Sets `*name` to "coding" if
 * `name` is not NULL. */
char *builtin_path(const char *builtins, const char *reference, char **name);

/* Sorted. */
char **builtin_names(const char *builtins);

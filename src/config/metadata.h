/* The little YAML that Hutch reads: a skill's front matter, and a plugin's metadata. */
#pragma once

#include "base/json.h"

/* An object with those keys of the top mapping whose values are scalars, each as a string. The rest
 * is checked and passed over. A mistake is ERROR_INVALID, and names its line. */
json_t *metadata_parse(const char *text, size_t size, GError **error);

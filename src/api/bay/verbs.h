/* Bay's browser takes command lines such as `click @e12`. Each becomes a call of a browser tool. */
#pragma once

#include "base/json.h"

/* The arguments of `*tool`, which is NULL for a screenshot. */
json_t *verbs_translate(const char *line, const char **tool, GError **error);

/* A plugin's settings, which are kept in the home's config/NAME_config.json. */
#pragma once

#include "base/json.h"

/* Every setting. A file that is missing is written, with the defaults. */
json_t *plugin_values_load(const char *home, const char *name, GError **error);

/* {"schema": ..., "values": ...}, with secrets masked. */
json_t *plugin_values_describe(const char *home, const char *name, GError **error);

/* Changes the file as schema_patch() does, unless it would then have a mistake. */
bool plugin_values_change(const char *home, const char *name, json_t *patch, GError **error);

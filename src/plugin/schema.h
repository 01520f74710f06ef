/* A plugin's _conf_schema.json, in AstrBot's format: an object from each setting's name to its
 * "type", and perhaps its "default", "options" and "items". Failures are ERROR_INVALID. */
#pragma once

#include "base/json.h"

bool schema_check(json_t *schema, GError **error);

/* Every setting, with its value in `saved` or else its default. Text is taken for the number, list
 * or object that it spells. A name that is not known is passed over, since an earlier version may
 * have had it, unless it looks like a slip of the pen. */
json_t *schema_complete(json_t *schema, json_t *saved, GError **error);

/* Puts the settings of `patch` into `saved`. Null removes one, and the stars that stand for a
 * secret leave it as it is. */
bool schema_patch(json_t *schema, json_t *saved, json_t *patch, GError **error);

/* A copy of `values` with stars in the place of secrets. */
json_t *schema_mask(json_t *schema, json_t *values);

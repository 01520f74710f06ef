/* Settings as JSON: an object of sections, each an object of keys. */
#pragma once

#include "config/config.h"

/* `value` inside an object for each of `keys`. Takes over `value`. */
json_t *config_nest(char *const *keys, json_t *value);

/* Whether the document has no mistake. */
bool config_check(json_t *document, GError **error);

/* The keys that lead to what gave `mistake`. */
char **config_blame(json_t *document, const GError *mistake);

/* Each key of `patch` replaces the document's, and null removes a key or a section. Fails if the
 * patch has a mistake; those of the document do not count. */
bool config_patch(json_t *document, json_t *patch, GError **error);

/* Every key: with the document's value, or else its default, or else null. */
json_t *config_complete(json_t *document);

/* A copy with stars in the place of secrets. `key` is the value's own, or NULL. */
json_t *config_mask(const char *key, json_t *value);

/* An object from each "section.key" that differs to its new value, masked. */
json_t *config_compare(json_t *before, json_t *after);

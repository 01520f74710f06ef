/* JSON at the edges. `json_auto_t` is jansson's own scope cleanup. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* Parses an object. A BOM is skipped; a repeated key is refused. Failures are ERROR_INVALID, or
 * ERROR_TOO_LARGE for too many values. */
json_t *json_parse_object(const char *text, size_t size, GError **error);

/* Compact text, to be released with g_free(). */
char *json_text(const json_t *value);

/* A string whatever the bytes are: those that are not UTF-8 become U+FFFD. NULL gives null. */
json_t *json_from_text(const char *text);
json_t *json_from_bytes(const void *data, size_t size);

json_t *json_from_strings(char *const *strings);

/* An object from a list of "NAME=value". */
json_t *json_from_environment(char *const *environment);

/* RFC 3339 in UTC, from milliseconds since the epoch. 0 gives null. */
json_t *json_from_time(int64_t ms);

/* {"code": ..., "message": ...} */
json_t *json_from_error(const GError *error);

/* The string at `key`, or NULL. */
const char *json_get_string(const json_t *object, const char *key);

/* TOML as JSON values: all that Hutch uses of toml++. */
#pragma once

#include <jansson.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the top table, with keys in the file's order, and dates and times as text; or NULL, with
 * the `line` and `text` of `problem` set.
 *
 * `*places` mirrors it as {KEY: {"line": N, "bare": BOOL, "keys": {...}}}, where a list's keys are
 * "item 1" and so on. A key is bare if it has no quotes and starts its line.
 *
 * toml++ recurses once for each part of a dotted key: the caller bounds those. */
json_t *toml_parse(const char *text, size_t size, json_t **places, json_error_t *problem);

#ifdef __cplusplus
}
#endif

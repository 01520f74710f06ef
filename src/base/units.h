/* Sizes and durations, as people write them. Failures are ERROR_INVALID, and quote the text. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "8GiB", "8g", "512 MB", "1.5G" or a count of bytes. KB to TB are powers of 1000; KiB to TiB, Ki
 * to Ti and the single letters are powers of 1024. Case does not matter. */
bool parse_size(const char *text, uint64_t *bytes, GError **error);

/* "30s", "1h30m", "2 days", "250ms" or a count of seconds. */
bool parse_duration(const char *text, int64_t *ms, GError **error);

/* "1.5 GiB". */
char *format_size(uint64_t bytes);

/* "1h30m": the two largest units that apply. */
char *format_duration(int64_t ms);

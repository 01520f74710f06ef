/* Text files as editors save them: UTF-8, or whatever a byte order mark says. Nothing is guessed.
 */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name; /* as iconv knows it */
    const char *mark;
    size_t mark_size;
} Encoding;

/* Of a file that starts with these bytes. */
const Encoding *encoding_of(const void *data, size_t size);

/* UTF-8 without the mark. `encoding` may be NULL. Bytes that are not text are ERROR_INVALID. */
GString *text_decode(const void *data, size_t size, const Encoding **encoding, GError **error);

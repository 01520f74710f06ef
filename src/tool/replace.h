/* Exact replacement in a text, to which LF and CRLF are the same. */
#pragma once

#include "base/error.h"

enum {
    EDITED_SIZE_MAX = 32 << 20
};

typedef struct {
    char *old, *new;
    bool all; /* every match, from the left; else there must be just one */
} Replacement;

typedef struct {
    size_t count;
    size_t line; /* of the first, from 1 */
} Replaced;

/* `text` has no NUL. Its line ends stay, and a line that is added ends like its neighbour. */
GString *replace_text(const GString *text, const Replacement *replacement, Replaced *replaced,
                      GError **error);

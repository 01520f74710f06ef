/* Parses documents and images, each in a throwaway, offline sandbox of the template `reader`. */
#pragma once

#include "tool/tool.h"

enum {
    DOCUMENT_SIZE_MAX = 64 << 20
};

/* What templates/reader/parse.py answers: at most 32 MiB, and not to be trusted. Builds the
 * template if it must. */
GBytes *reader_parse(const Call *call, const char *parser, GBytes *file, GError **error);

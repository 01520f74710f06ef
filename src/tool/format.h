/* What kind of file something is, by its name and its first bytes. Nothing is parsed here. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name; /* for a sentence: "a PNG image" */
    const char *media_type;
    const char *parser; /* that the reader has for it, or NULL */
    const char *advice; /* where there is none, or NULL */
} FileFormat;

/* NULL for text, and for what is not known. */
const FileFormat *file_format_of(const char *path, const void *start, size_t size);

/* The name of what separates the cells of a CSV or TSV file that starts so, such as "semicolons";
 * or NULL. */
const char *separator_of(const char *path, const char *text, size_t size);

/* The files that a template's author names: found without opening them, since a FIFO would block
 * and a device might act, and then read by descriptor, so that what was checked is what is read. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

typedef struct {
    int handle; /* O_PATH */
    char *path; /* absolute, with every link resolved */
    struct stat status;
} File;

void file_free(File *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(File, file_free)

/* Follows links. Where nothing is at `path` the error is ERROR_NO_SUCH_FILE, and suggests a name.
 */
File *file_find(const char *path, GError **error);

/* The same for `name` in `folder`, whose path has no links. What lies outside it is refused. */
File *file_find_inside(const char *folder, const char *name, GError **error);

/* text_suggestion() for a path that leads nowhere, among the files beside it. */
char *suggest_neighbour(const char *path);

/* The rest of `path` after `folder`, "." if they are the same, or NULL if it is not inside. */
const char *path_inside(const char *folder, const char *path);

/* "a file", "a folder", "a FIFO" and so on. */
const char *file_type_name(mode_t mode);

/* Opens a regular file for reading, and refuses anything else. */
int file_open(const File *file, GError **error);

/* A regular file as if it had been saved on Linux: UTF-16 becomes UTF-8, a BOM goes, and lines that
 * end in CRLF, or all in CR, end in LF. A binary, any other file with a NUL, comes back unchanged.
 */
GString *file_read_portable(const File *file, size_t limit, GError **error);

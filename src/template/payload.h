/* All that a step sends. Its digest and its archive are made from this one list. */
#pragma once

#include <sys/stat.h>

#include "template/step.h"

typedef enum {
    ITEM_SCRIPT,
    ITEM_FILE,
    ITEM_FOLDER,
    ITEM_LINK,
} ItemKind;

typedef struct {
    char *name; /* relative to the step's folder */
    ItemKind kind;
    mode_t mode;  /* 0755 or 0644 */
    char *target; /* of a link; relative, and inside the step's folder */
    struct stat status;
} Item;

/* The Items, sorted by name, so that a folder comes before what it holds. A link that the script or
 * an input is named through is followed, since its target may not be sent; others stay links. */
GPtrArray *payload_list(const Step *step, GError **error);

/* Takes `size` bytes from `fd`, or fails with errno set. */
typedef bool FileConsumer(void *context, int fd, uint64_t size);

/* An ITEM_SCRIPT's bytes as they are sent, and an ITEM_FILE's as a stream. A file that has changed
 * since it was listed is ERROR_CONFLICT. */
GString *payload_read_script(const Step *step, const Item *item, GError **error);
bool payload_read_file(const Step *step, const Item *item, FileConsumer *consume, void *context,
                       GError **error);

/* Whether two results of stat() show the same file, with no write between them. The change time is
 * the one that counts, since no program can set it back. */
bool status_unchanged(const struct stat *a, const struct stat *b);

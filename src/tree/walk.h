/* The one walker of directory trees. It follows no link, needs no recursion, and holds few
 * descriptors at any depth. Entries come in strcmp() order; one that vanishes is passed over. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "tree/trail.h"

typedef struct {
    int dir; /* the folder that holds the entry */
    const char *name;
    struct stat status;
    const char *path; /* from the top: "" for the top itself, then "a", "a/b" */
    size_t depth;     /* 0 for the top */
    int folder;       /* the entry itself, after walk_enter() and on leaving; else -1 */

    /* The walker's own. */
    Trail trail;
    Buffer levels;
    Buffer path_bytes;
    void *links;
} Walk;

/* False ends the walk, with errno set. */
typedef bool WalkStep(Walk *walk, void *context);

/* Calls `visit` for `name` in `dir`, and for the entries of each folder that `visit` enters. After
 * a folder's entries it calls `leave`, which may be NULL. When a folder is moved from under the
 * walk, the rest of it may be passed over; with a `leave` that is owed, that is ESTALE. */
bool walk_tree(int dir, const char *name, WalkStep *visit, WalkStep *leave, void *context);

/* Opens and lists the folder being visited, so that its entries come next. */
bool walk_enter(Walk *walk);

/* Whether errno says that an entry was removed or replaced after the walk saw it. */
bool walk_entry_vanished(void);

/* Sets `first` to the label given for an earlier hard link to the entry, or to NULL if the entry is
 * the first, in which case a copy of `label` is kept. */
bool walk_find_link(Walk *walk, const char *label, const char **first);

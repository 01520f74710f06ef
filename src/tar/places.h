/* What an unpacking remembers of the places it has been to, by their clean paths. */
#pragma once

#include "tar/entry.h"

typedef struct {
    const char *path;
    bool from_archive; /* it or something below it is, so whiteouts spare it */
    bool left_out;     /* and so are hard links to it */

    /* What a folder is given once nothing more will be put in it. */
    bool has_mode;
    bool has_mtime;
    mode_t mode;
    struct timespec mtime;
} Place;

/* Zeroed, it is empty. */
typedef struct {
    void *tree;
    size_t bytes;
} Places;

void places_clear(Places *places);

/* NULL if there is none. */
Place *places_find(const Places *places, const char *path);

/* Finds the place, or adds a blank one. NULL once the places would take too much memory. */
Place *places_get(Places *places, const char *path, TarFailure *failure);

/* Gives every folder its mode and time, inner ones first. Returns the first that failed, or NULL.
 */
const Place *places_finish_folders(const Places *places, int root);

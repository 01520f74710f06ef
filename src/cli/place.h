/* One side of a copy: a path on the host, a path in a sandbox, or our own stdin or stdout. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef enum {
    PLACE_MISSING,
    PLACE_FILE, /* anything but a folder */
    PLACE_FOLDER,
} PlaceKind;

typedef struct {
    char *sandbox; /* or NULL */
    char *path;    /* NULL for stdio */
    const char *user;
    PlaceKind kind; /* these two are set by place_examine() */
    mode_t mode;
} Place;

void place_clear(Place *place);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/* "-", "ID:PATH", or a host path. A colon after a slash is part of a host path. */
Place place_parse(const char *text, const char *user);

/* Finds out what is there. Links are followed. One that is missing is a failure if `needed`. */
bool place_examine(Place *place, bool needed, GError **error);

/* "METHOD /v1/sandboxes/ID/ROUTE?path=PATH", and then the `query` as it is. */
char *place_request(const Place *place, const char *method, const char *route, const char *query);

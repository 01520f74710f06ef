/* The names of images. */
#pragma once

#include "base/error.h"

#define DEFAULT_REGISTRY "docker.io"

/* An image on this machine has a `path`; any other has a `registry` and a `repository`. */
typedef struct {
    char *path;
    bool is_archive;
    char *registry;   /* "docker.io" */
    char *repository; /* "library/python" */
    char *version;    /* a tag or a digest; with a path, whatever chooses an image there, or NULL */
} Reference;

void reference_clear(Reference *reference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reference, reference_clear)

/* Both fill a zeroed Reference. The second takes only Docker's own form, such as "python:3.12". */
bool reference_parse(const char *text, Reference *reference, GError **error);
bool reference_parse_name(const char *text, Reference *reference, GError **error);

char *reference_format(const Reference *reference);

/* A registry as references spell it, from a setting's spelling: "https://index.docker.io/v1/" gives
 * "docker.io". A port is kept and a path is dropped. */
char *reference_registry(const char *spelling);

/* OCI images, read from a registry, a layout folder or a `docker save` archive. All is untrusted.
 */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "image/blob.h"

#define SETTINGS_LABEL "hutch.settings"

typedef struct {
    /* Registry ("docker.io") to a NULL-terminated list of base URLs to try first; may be NULL. */
    GHashTable *mirrors;
    /* Registries that are spoken to in plain HTTP, beside those on loopback; may be NULL. */
    char **insecure;
    const char *scratch; /* a folder for downloads, which are unlinked as soon as they are made */
} ImageSettings;

/* What an image says about itself. */
typedef struct {
    char *digest;    /* "sha256:..." of its configuration, which Docker calls the image's id */
    char **diff_ids; /* "sha256:..." of each layer's plain tar, the lowest first */
    char **env;
    char *user;     /* or NULL */
    char *workdir;  /* or NULL */
    char *settings; /* its SETTINGS_LABEL, or NULL */
} ImageConfig;

typedef struct Image Image;

/* Call once, before there are threads. */
void image_init(void);

/* The one spelling of `reference`: "python:3.12" and "docker://python:3.12" both give
 * "docker://docker.io/library/python:3.12". The others are "oci:/DIR[:TAG]" and
 * "docker-archive:/FILE[:TAG]", which "oci-archive:" gives too; a bare absolute path is whichever
 * of those it holds. A relative path is refused. */
char *image_reference_normalize(const char *reference, GError **error);

/* For a reference to local files, text that changes whenever they do, at the cost of a stat() or
 * two. NULL for a registry's. */
char *image_reference_stamp(const char *normalized);

/* Fetches and verifies the manifest and configuration for this machine's architecture. What
 * `settings` points to must outlive the image, and `wait` and `progress` serve its layers too. One
 * thread uses an image at a time. */
Image *image_open(const char *normalized, const ImageSettings *settings, Wait wait,
                  Progress progress, GError **error);

/* The same for the only image in an archive. Takes over `archive`, and borrows `scratch`. */
Image *image_open_archive(Blob *archive, const char *scratch, Wait wait, Progress progress,
                          GError **error);

void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

const ImageConfig *image_config(const Image *image);

/* Writes a layer's plain tar to `sink`. The blob's digest is verified before the first byte, and
 * its diff id after the last: on failure, the caller discards what it got. Legacy `docker save`
 * archives give no digests, so there the diff id is the only check. A failure names neither the
 * image nor the layer. */
bool image_read_layer(Image *image, size_t index, Sink sink, GError **error);

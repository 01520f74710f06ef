/* The documents that describe an image: indexes, manifests and configurations. */
#pragma once

#include "image/blob.h"
#include "image/image.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#define BASE_VARIANT "v1"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#define BASE_VARIANT "v8"
#endif

enum {
    IMAGE_LAYERS_MAX = 127,
    INDEX_ENTRIES_MAX = 4096,
};

typedef struct {
    ImageConfig config;
    Descriptor layers[IMAGE_LAYERS_MAX];
    size_t layer_count;
} Manifest;

typedef enum {
    FORM_OCI,   /* an index or a manifest, OCI's or Docker's schema 2 */
    FORM_SAVED, /* an entry of the manifest.json that `docker save` writes */
} DocumentForm;

/* Fills a zeroed `manifest` with the image for this machine that `document` leads to, and may
 * borrow from `document`. Fails with ERROR_UNSUPPORTED if all are for other platforms. */
bool manifest_resolve(const json_t *document, DocumentForm form, BlobSource source,
                      Manifest *manifest, GError **error);

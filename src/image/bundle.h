/* The files of images on this machine: a layout folder, or a tar archive, perhaps compressed. */
#pragma once

#include "image/blob.h"
#include "image/pull.h"

typedef struct Bundle Bundle;

/* A compressed archive is decompressed into the scratch folder, since it cannot be read in parts.
 */
Bundle *bundle_open(const char *path, const Pull *pull, GError **error);
Bundle *bundle_from_archive(Blob *archive, const Pull *pull, GError **error); /* takes it over */
void bundle_free(Bundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bundle, bundle_free)

bool bundle_archive_has(const Bundle *bundle, const char *name);
json_t *bundle_read_json(const Bundle *bundle, const char *name, GError **error);
BlobSource bundle_blobs(Bundle *bundle);

/* gzip and zstd, told apart by a blob's first bytes, since media types are often wrong or absent.
 *
 * libarchive's filters are not used: they undo compression within compression, which lets a small
 * blob keep a thread busy for hours with no output and no way to stop it. */
#pragma once

#include "image/blob.h"

bool blob_is_compressed(const Blob *blob);

/* Writes the plain bytes to `sink`. A blob that is not compressed is written as it is. */
bool blob_decompress(const Blob *blob, Sink sink, Wait wait, GError **error);

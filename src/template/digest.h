/* What the cache of steps' digests does for a file that is in no step. */
#pragma once

#include "image/digest.h"
#include "template/file.h"
#include "template/step.h"

/* The SHA-256 of a regular file's bytes. */
bool digest_of_file(const File *file, DigestCache *cache, Digest *digest, GError **error);

/* The SHA-256 digests by which the parts of an image name each other. */
#pragma once

#include <nettle/sha2.h>

#include "base/error.h"
#include "wire/stream.h"

#define DIGEST_PREFIX "sha256:"

/* "sha256:" and 64 hex digits, so it is safe in a path and a URL. Zeroed, it stands for none. */
typedef struct {
    char text[sizeof DIGEST_PREFIX + 2 * SHA256_DIGEST_SIZE];
} Digest;

/* `text` may be NULL, which is refused like any other that is no digest. */
bool digest_parse(const char *text, Digest *digest, GError **error);

const char *digest_hex(const Digest *digest);

Digest digest_finish(struct sha256_ctx *hash);

/* Hashes what passes through it. Unlike GLib, nettle uses the processor's SHA instructions. */
typedef struct {
    struct sha256_ctx hash;
    Sink next; /* may be zeroed */
} Hasher;

/* Starts `hasher`, and gives the sink that feeds it. */
Sink hasher_start(Hasher *hasher, Sink next);
bool hasher_matches(Hasher *hasher, const char *digest);

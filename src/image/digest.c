#include "image/digest.h"

#include <nettle/base16.h>

bool digest_parse(const char *text, Digest *digest, GError **error)
{
    if (!text)
        return fail(error, ERROR_INVALID, "a digest is missing");
    if (!g_regex_match_simple("^" DIGEST_PREFIX "[0-9a-f]{64}\\z", text, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID,
                    "the digest \"%.80s\" is not \"sha256:\" and 64 lower-case hex digits", text);
    g_strlcpy(digest->text, text, sizeof digest->text);
    return true;
}

const char *digest_hex(const Digest *digest)
{
    return digest->text + strlen(DIGEST_PREFIX);
}

static bool hash_and_pass_on(void *context, const void *data, size_t size)
{
    Hasher *hasher = context;
    sha256_update(&hasher->hash, size, data);
    return !hasher->next.write || hasher->next.write(hasher->next.context, data, size);
}

Sink hasher_start(Hasher *hasher, Sink next)
{
    sha256_init(&hasher->hash);
    hasher->next = next;
    return (Sink){hash_and_pass_on, hasher};
}

Digest digest_finish(struct sha256_ctx *hash)
{
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof sum, sum);
    Digest digest = {DIGEST_PREFIX};
    base16_encode_update(digest.text + strlen(DIGEST_PREFIX), sizeof sum, sum);
    return digest;
}

bool hasher_matches(Hasher *hasher, const char *digest)
{
    Digest actual = digest_finish(&hasher->hash);
    return g_str_equal(actual.text, digest);
}

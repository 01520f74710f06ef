#include "image/blob.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    BLOCK_SIZE = 256 << 10
};

/* Reads a blob from its start, a block at a time. */
typedef struct {
    const Blob *blob;
    Wait wait;
    uint64_t position;
    int failure; /* the errno that stopped it */
    uint8_t block[BLOCK_SIZE];
} Cursor;

typedef struct archive Decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, archive_read_free)

void blob_close(Blob *blob)
{
    fd_close(&blob->fd);
    *blob = BLOB_CLOSED;
}

bool blob_create(Blob *blob, const char *scratch, GError **error)
{
    blob_close(blob);
    if (!scratch) {
        blob->fd = memfd_create("download", MFD_CLOEXEC);
        return blob->fd >= 0 || fail_errno(error, "cannot make room for a download");
    }
    g_autofree char *path = g_build_filename(scratch, "download-XXXXXX", NULL);
    blob->fd = mkostemp(path, O_CLOEXEC);
    return (blob->fd >= 0 && unlink(path) == 0) ||
           fail_errno(error, "cannot make a file in %s", scratch);
}

bool blob_append(void *blob, const void *data, size_t size)
{
    Blob *target = blob;
    if (lseek(target->fd, (off_t)target->size, SEEK_SET) < 0 ||
        !fd_write(target->fd, data, size, WAIT_FOREVER))
        return false;
    target->size += size;
    return true;
}

static Cursor *cursor_new(const Blob *blob, Wait wait)
{
    Cursor *cursor = g_new0(Cursor, 1);
    cursor->blob = blob;
    cursor->wait = wait;
    return cursor;
}

/* Fills `block`, and answers as read(2) does. */
static ssize_t cursor_next(Cursor *cursor)
{
    const Blob *blob = cursor->blob;
    size_t size = MIN(blob->size - cursor->position, BLOCK_SIZE);
    ssize_t got = -1;
    if (wait_sleep(cursor->wait, 0))
        got = pread(blob->fd, cursor->block, size, (off_t)(blob->offset + cursor->position));
    if (got < 0)
        cursor->failure = errno;
    else
        cursor->position += (size_t)got;
    return got;
}

bool blob_verify(const Blob *blob, const Descriptor *expected, Wait wait, GError **error)
{
    const char *name = expected->path ? expected->path : expected->digest.text;
    if (expected->size != SIZE_UNKNOWN && blob->size != expected->size)
        return fail(error, ERROR_INVALID,
                    "%s is corrupt: it has %" G_GUINT64_FORMAT " bytes, not %" G_GUINT64_FORMAT,
                    name, blob->size, expected->size);
    if (!*expected->digest.text)
        return true;
    g_autofree Cursor *cursor = cursor_new(blob, wait);
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (ssize_t got; (got = cursor_next(cursor)) != 0;) {
        if (got < 0)
            return fail_errno(error, "cannot verify %s", name);
        sha256_update(&hash, (size_t)got, cursor->block);
    }
    Digest actual = digest_finish(&hash);
    return g_str_equal(actual.text, expected->digest.text) ||
           fail(error, ERROR_INVALID, "%s is corrupt: its content does not match its digest", name);
}

json_t *blob_parse(const Blob *blob, GError **error)
{
    if (blob->size > DOCUMENT_MAX)
        return fail_null(error, ERROR_TOO_LARGE, "it is larger than %d MiB", DOCUMENT_MAX >> 20);
    g_autofree char *text = g_malloc(blob->size + 1);
    ssize_t got = pread(blob->fd, text, blob->size, (off_t)blob->offset);
    if (got < 0)
        return fail_errno_null(error, "cannot read it");
    /* With a repeated key, a scanner and Hutch could see two images under one digest. */
    json_error_t problem;
    json_t *document =
        json_loadb(text, (size_t)got, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!document)
        error_set(error, ERROR_INVALID, "not valid JSON at line %d, column %d", problem.line,
                  problem.column);
    return document;
}

static la_ssize_t feed(G_GNUC_UNUSED Decoder *decoder, void *context, const void **block)
{
    Cursor *cursor = context;
    *block = cursor->block;
    return cursor_next(cursor);
}

/* Gives libarchive's status, which is ARCHIVE_EOF if there is nothing to read. */
static int decoder_start(Decoder *decoder, Cursor *cursor)
{
    static int (*const abilities[])(Decoder *) = {
        archive_read_support_filter_gzip, archive_read_support_filter_zstd,
        archive_read_support_filter_xz,   archive_read_support_filter_bzip2,
        archive_read_support_format_raw,  archive_read_support_format_empty,
    };
    /* A libarchive that lacks a codec warns here, and would later run a program in its place. */
    for (size_t i = 0; i < G_N_ELEMENTS(abilities); i++)
        if (abilities[i](decoder) != ARCHIVE_OK)
            return ARCHIVE_FATAL;
    struct archive_entry *entry;
    int status = archive_read_open(decoder, cursor, NULL, feed, NULL);
    return status == ARCHIVE_OK ? archive_read_next_header(decoder, &entry) : status;
}

bool blob_is_compressed(const Blob *blob)
{
    g_autofree Cursor *cursor = cursor_new(blob, WAIT_FOREVER);
    g_autoptr(Decoder) decoder = archive_read_new();
    /* Bytes that need no decoding always start well. */
    return decoder_start(decoder, cursor) < ARCHIVE_OK ||
           archive_filter_code(decoder, 0) != ARCHIVE_FILTER_NONE;
}

bool blob_decompress(const Blob *blob, Sink sink, Wait wait, GError **error)
{
    g_autofree Cursor *cursor = cursor_new(blob, wait);
    g_autoptr(Decoder) decoder = archive_read_new();
    int status = decoder_start(decoder, cursor);
    while (status == ARCHIVE_OK) {
        const void *data = NULL;
        size_t size = 0;
        la_int64_t offset;
        status = archive_read_data_block(decoder, &data, &size, &offset);
        /* One block of input can swell to gigabytes, so the cursor's look at the wait is too rare.
         */
        if (status == ARCHIVE_OK && !(wait_sleep(wait, 0) && sink.write(sink.context, data, size)))
            return fail_errno(error, "cannot unpack it");
    }
    if (cursor->failure) {
        errno = cursor->failure;
        return fail_errno(error, "cannot read it");
    }
    const char *reason = archive_error_string(decoder);
    return status == ARCHIVE_EOF || fail(error, ERROR_INVALID, "it is corrupt or cut short: %s",
                                         reason ? reason : "it cannot be decompressed");
}

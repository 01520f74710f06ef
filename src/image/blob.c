#include "image/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    BLOCK_SIZE = 256 << 10,
    /* Parsed, "{}," takes a hundred times its room, so a bound on bytes alone is too loose. */
    VALUES_MAX = 65536,
};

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

bool blob_copy(const Blob *blob, Sink sink, Wait wait)
{
    g_autofree uint8_t *block = g_malloc(BLOCK_SIZE);
    for (uint64_t done = 0; done < blob->size;) {
        size_t size = MIN(blob->size - done, BLOCK_SIZE);
        ssize_t got = pread(blob->fd, block, size, (off_t)(blob->offset + done));
        if (got == 0)
            return fail_with(ENODATA);
        if (got < 0 || !wait_sleep(wait, 0) || !sink.write(sink.context, block, (size_t)got))
            return false;
        done += (size_t)got;
    }
    return true;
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
    Hasher hasher;
    if (!blob_copy(blob, hasher_start(&hasher, (Sink){0}), wait))
        return fail_errno(error, "cannot verify %s", name);
    return hasher_matches(&hasher, expected->digest.text) ||
           fail(error, ERROR_INVALID, "%s is corrupt: its content does not match its digest", name);
}

static size_t count_values(const char *text, size_t size)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else if (!quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{'))
            count++;
    }
    return count;
}

bool document_check_values(const char *text, size_t size, GError **error)
{
    return count_values(text, size) <= VALUES_MAX ||
           fail(error, ERROR_TOO_LARGE, "it holds more than %d values", VALUES_MAX);
}

json_t *blob_parse(const Blob *blob, GError **error)
{
    if (blob->size > DOCUMENT_MAX)
        return fail_null(error, ERROR_TOO_LARGE, "it is larger than %d MiB", DOCUMENT_MAX >> 20);
    g_autofree char *text = g_malloc(blob->size + 1);
    ssize_t got = pread(blob->fd, text, blob->size, (off_t)blob->offset);
    if (got < 0)
        return fail_errno_null(error, "cannot read it");
    if (!document_check_values(text, (size_t)got, error))
        return NULL;
    /* With a repeated key, a scanner and Hutch could see two images under one digest. */
    json_error_t problem;
    json_t *document =
        json_loadb(text, (size_t)got, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!document)
        error_set(error, ERROR_INVALID, "not valid JSON at line %d, column %d", problem.line,
                  problem.column);
    return document;
}

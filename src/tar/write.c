#include "tar/write.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

bool tar_write_flush(TarWriter *writer)
{
    size_t length = writer->pending.length;
    writer->pending.length = 0;
    return length == 0 || writer->sink.write(writer->sink.context, writer->pending.data, length);
}

/* Returns where the next bytes go, and lowers `size` to what fits there. */
static uint8_t *make_room(TarWriter *writer, size_t *size)
{
    if (writer->pending.length == TAR_CHUNK && !tar_write_flush(writer))
        return NULL;
    *size = MIN(*size, TAR_CHUNK - writer->pending.length);
    return buffer_reserve(&writer->pending, *size);
}

static bool put(TarWriter *writer, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t part = size - done;
        uint8_t *place = make_room(writer, &part);
        if (!place)
            return false;
        if (data)
            memcpy(place, data + done, part);
        else
            memset(place, 0, part);
        writer->pending.length += part;
        done += part;
    }
    return true;
}

bool tar_write_bytes(TarWriter *writer, const void *data, size_t size)
{
    return put(writer, data, size) && put(writer, NULL, padding_after(size));
}

bool tar_write_file(TarWriter *writer, int fd, uint64_t size)
{
    uint64_t left = size;
    for (ssize_t got = 1; left > 0 && got > 0; left -= (uint64_t)got) {
        size_t part = left;
        uint8_t *place = make_room(writer, &part);
        got = place ? TEMP_FAILURE_RETRY(read(fd, place, part)) : -1;
        if (got < 0)
            return false;
        writer->pending.length += (size_t)got;
    }
    return put(writer, NULL, left + padding_after(size));
}

/* A record is "LENGTH key=value\n", where the length counts its own digits. */
static void add_bytes(Buffer *pax, const char *key, const void *value, size_t size)
{
    size_t rest = strlen(key) + size + strlen(" =\n");
    size_t length = rest;
    while (length != rest + (size_t)snprintf(NULL, 0, "%zu", length))
        length++;
    char *place = (char *)buffer_reserve(pax, length + 1);
    if (place)
        pax->length += (size_t)sprintf(place, "%zu %s=", length, key);
    buffer_put(pax, value, size);
    buffer_put(pax, "\n", 1);
}

static void add_record(Buffer *pax, const char *key, const char *value)
{
    add_bytes(pax, key, value, strlen(value));
}

static void add_number(Buffer *pax, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    add_record(pax, key, text);
}

/* Whether the value fits. The field's last byte stays NUL. */
static bool set_octal(char *field, size_t size, uint64_t value)
{
    for (size_t i = size - 1; i-- > 0; value >>= 3)
        field[i] = (char)('0' + (value & 7));
    return value == 0;
}

static void set_number(char *field, size_t size, int64_t value, Buffer *pax, const char *key)
{
    if (set_octal(field, size, (uint64_t)value))
        return;
    add_number(pax, key, value);
    set_octal(field, size, 0);
}

static void set_text(char *field, size_t size, const char *value, Buffer *pax, const char *key)
{
    size_t length = strlen(value);
    memcpy(field, value, MIN(length, size));
    if (length > size)
        add_record(pax, key, value);
}

static void set_time(TarHeader *header, struct timespec time, Buffer *pax)
{
    if (time.tv_nsec == 0 || time.tv_sec < 0) {
        set_number(header->mtime, sizeof header->mtime, time.tv_sec, pax, "mtime");
        return;
    }
    char text[40];
    snprintf(text, sizeof text, "%jd.%09ld", (intmax_t)time.tv_sec, time.tv_nsec);
    add_record(pax, "mtime", text);
    set_octal(header->mtime, sizeof header->mtime, (uint64_t)time.tv_sec);
}

static void add_extras(Buffer *pax, const TarEntry *entry)
{
    for (Reader xattrs = {entry->xattrs.data, entry->xattrs.length}; xattrs.left > 0;) {
        char key[PATH_MAX];
        snprintf(key, sizeof key, "SCHILY.xattr.%s", reader_string(&xattrs));
        size_t size = reader_u32(&xattrs);
        add_bytes(pax, key, xattrs.data, size);
        xattrs.data += size;
        xattrs.left -= size;
    }
    if (entry->sparse_version == 0)
        return;
    add_number(pax, "GNU.sparse.major", entry->sparse_version);
    add_number(pax, "GNU.sparse.minor", 0);
    add_record(pax, "GNU.sparse.name", entry->sparse_name);
    add_number(pax, "GNU.sparse.realsize", entry->full_size);
}

static bool put_header(TarWriter *writer, TarHeader *header)
{
    memcpy(header->magic, "ustar", sizeof header->magic);
    memset(header->version, '0', sizeof header->version);
    set_octal(header->checksum, sizeof header->checksum, (uint64_t)header_checksum(header, false));
    return put(writer, header->bytes, TAR_BLOCK);
}

static bool put_pax(TarWriter *writer, const Buffer *pax)
{
    TarHeader header = {.bytes = "PaxHeader"};
    header.type = TYPE_PAX;
    set_octal(header.size, sizeof header.size, pax->length);
    return put_header(writer, &header) && tar_write_bytes(writer, pax->data, pax->length);
}

bool tar_write_header(TarWriter *writer, const TarEntry *entry)
{
    auto_buffer pax = {0};
    TarHeader header = {.bytes = {0}};
    header.type = (char)entry->type;
    set_octal(header.mode, sizeof header.mode, entry->mode);
    set_text(header.name, sizeof header.name, entry->name, &pax, "path");
    set_text(header.target, sizeof header.target, entry->target, &pax, "linkpath");
    set_number(header.uid, sizeof header.uid, entry->uid, &pax, "uid");
    set_number(header.gid, sizeof header.gid, entry->gid, &pax, "gid");
    set_number(header.size, sizeof header.size, entry->size, &pax, "size");
    set_time(&header, entry->mtime, &pax);
    add_extras(&pax, entry);
    return !pax.failed && (pax.length == 0 || put_pax(writer, &pax)) && put_header(writer, &header);
}

static void add_line(Buffer *map, uint64_t number)
{
    char text[24];
    buffer_put(map, text, (size_t)snprintf(text, sizeof text, "%" PRIu64 "\n", number));
}

bool tar_write_sparse(TarWriter *writer, TarEntry *entry, int fd)
{
    const Reader all = {entry->extents.data, entry->extents.length};
    auto_buffer map = {0};
    uint64_t stored = 0;
    add_line(&map, all.left / (2 * sizeof(uint64_t)));
    for (Reader extents = all; extents.left > 0;) {
        add_line(&map, reader_u64(&extents));
        uint64_t length = reader_u64(&extents);
        add_line(&map, length);
        stored += length;
    }
    entry->size = (int64_t)(map.length + padding_after(map.length) + stored);
    strcpy(entry->sparse_name, entry->name);
    strcpy(entry->name, "GNUSparseFile.0/data");
    bool ok = !map.failed && tar_write_header(writer, entry) &&
              tar_write_bytes(writer, map.data, map.length);
    /* Only the last extent can end within a block, so only that one is padded. */
    for (Reader extents = all; ok && extents.left > 0;)
        ok = lseek(fd, (off_t)reader_u64(&extents), SEEK_SET) >= 0 &&
             tar_write_file(writer, fd, reader_u64(&extents));
    return ok;
}

#include "tar/read.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tar/pax.h"
#include "wire/fd.h"

enum {
    EXTENSION_MAX = 1 << 20,
    GLOBAL_RECORDS_MAX = 64 << 10, /* they are applied to every entry anew */
    EXTENT_BYTES_MAX = 16 << 20,
};

/* What the headers in front of an entry's own say about it. */
typedef struct {
    Buffer records;
    Buffer name;
    Buffer target;
} Extensions;

static void extensions_clear(Extensions *extensions)
{
    buffer_clear(&extensions->records);
    buffer_clear(&extensions->name);
    buffer_clear(&extensions->target);
}

void tar_reader_clear(TarReader *reader)
{
    buffer_clear(&reader->entry.xattrs);
    buffer_clear(&reader->entry.extents);
    buffer_clear(&reader->input);
    buffer_clear(&reader->global_records);
}

static bool refuse(const TarReader *reader, const char *reason)
{
    return tar_refuse(reader->failure, EBADMSG, reason);
}

/* Returns how many bytes are at hand, reading more if none are: 0 at the source's end. */
static ssize_t fill(TarReader *reader)
{
    Buffer *input = &reader->input;
    if (reader->taken < input->length)
        return (ssize_t)(input->length - reader->taken);
    reader->taken = input->length = 0;
    if (!buffer_reserve(input, TAR_CHUNK))
        return -1;
    ssize_t got =
        TEMP_FAILURE_RETRY(reader->source.read(reader->source.context, input->data, TAR_CHUNK));
    input->length = got > 0 ? (size_t)got : 0;
    return got;
}

/* Lends the next bytes, and lowers `size` to how many that is. */
static const uint8_t *borrow(TarReader *reader, size_t *size)
{
    ssize_t available = fill(reader);
    if (available == 0)
        refuse(reader, "the archive is cut short");
    if (available <= 0)
        return NULL;
    *size = MIN(*size, (size_t)available);
    reader->taken += *size;
    reader->offset += *size;
    return reader->input.data + reader->taken - *size;
}

/* Takes exactly `size` bytes, and drops them if `into` is NULL. */
static bool take(TarReader *reader, void *into, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t part = size - done;
        const uint8_t *bytes = borrow(reader, &part);
        if (!bytes)
            return false;
        if (into)
            memcpy((char *)into + done, bytes, part);
        done += part;
    }
    return true;
}

/* Octal digits amid blanks, or GNU's big-endian two's complement after a set top bit. */
static bool parse_number(const char *field, size_t size, int64_t *value)
{
    const unsigned char *bytes = (const unsigned char *)field;
    size_t at = 0;
    *value = 0;
    if (bytes[0] & 0x80) {
        *value = (bytes[0] & 0x3f) - (bytes[0] & 0x40);
        while (++at < size)
            if (__builtin_mul_overflow(*value, 256, value) ||
                __builtin_add_overflow(*value, bytes[at], value))
                return false;
        return true;
    }
    while (at < size && bytes[at] == ' ')
        at++;
    for (; at < size && bytes[at] >= '0' && bytes[at] <= '7'; at++)
        *value = *value * 8 + (bytes[at] - '0');
    return at == size || bytes[at] == ' ' || bytes[at] == '\0';
}

#define PARSE(field, value) parse_number(field, sizeof(field), value)

static bool is_zero(const TarHeader *header)
{
    static const char zeroes[TAR_BLOCK];
    return memcmp(header->bytes, zeroes, TAR_BLOCK) == 0;
}

static bool refuse_header(const TarReader *reader)
{
    return refuse(reader,
                  reader->offset > TAR_BLOCK
                      ? "a header is damaged"
                      : "it is not in tar format; if it is compressed, decompress it first");
}

static bool check_header(const TarReader *reader, const TarHeader *header, int64_t *size)
{
    int64_t sum = 0;
    bool intact = PARSE(header->checksum, &sum) &&
                  (sum == header_checksum(header, false) || sum == header_checksum(header, true));
    return (intact && PARSE(header->size, size) && *size >= 0) || refuse_header(reader);
}

/* After one block of zeroes. Anything but a second one would be entries that get lost. */
static bool read_end(TarReader *reader)
{
    ssize_t available = fill(reader);
    if (available > 0 && reader->input.data[reader->taken] != 0)
        return refuse(reader, "a header is damaged");
    for (; available > 0; available = fill(reader))
        reader->taken = reader->input.length;
    return available == 0;
}

static Buffer *extension_for(TarReader *reader, Extensions *extensions, char type)
{
    return type == TYPE_PAX          ? &extensions->records
           : type == TYPE_PAX_GLOBAL ? &reader->global_records
           : type == TYPE_GNU_NAME   ? &extensions->name
           : type == TYPE_GNU_TARGET ? &extensions->target
                                     : NULL;
}

static bool read_extension(TarReader *reader, Buffer *into, size_t size)
{
    bool global = into == &reader->global_records;
    if (!global)
        into->length = 0;
    if (size > (global ? GLOBAL_RECORDS_MAX : EXTENSION_MAX) - into->length)
        return tar_refuse(reader->failure, E2BIG,
                          global ? "its global pax headers are larger than 64 KiB"
                                 : "an extended header is larger than 1 MiB");
    uint8_t *place = buffer_reserve(into, size);
    if (!place || !take(reader, place, size))
        return false;
    into->length += size;
    return take(reader, NULL, padding_after(size));
}

static bool set_long_name(const TarReader *reader, char *name, const Buffer *stored)
{
    size_t length = stored->length;
    while (length > 0 && stored->data[length - 1] == '\0')
        length--;
    return length == 0 || pax_set_name(name, (const char *)stored->data, length, reader->failure);
}

static char *copy_field(char *to, const char *field, size_t size)
{
    char *end = mempcpy(to, field, strnlen(field, size));
    *end = '\0';
    return end;
}

static bool decode_header(TarReader *reader, const TarHeader *header)
{
    TarEntry *entry = &reader->entry;
    char *name = entry->name;
    /* GNU's magic ends in a blank, and its headers have other things where the prefix would be. */
    if (memcmp(header->magic, "ustar", sizeof header->magic) == 0 && *header->prefix)
        name = stpcpy(copy_field(name, header->prefix, sizeof header->prefix), "/");
    copy_field(name, header->name, sizeof header->name);
    copy_field(entry->target, header->target, sizeof header->target);
    int64_t mode = 0;
    int64_t seconds = 0;
    if (!PARSE(header->mode, &mode) || !PARSE(header->uid, &entry->uid) ||
        !PARSE(header->gid, &entry->gid) || !PARSE(header->mtime, &seconds))
        return refuse_header(reader);
    entry->type = (unsigned char)header->type;
    entry->mode = (mode_t)mode & ALLPERMS;
    entry->mtime = (struct timespec){seconds};
    entry->xattrs.length = entry->extents.length = 0;
    entry->full_size = -1;
    entry->sparse_version = 0;
    *entry->sparse_name = '\0';
    return true;
}

static bool refuse_extents(const TarReader *reader)
{
    return refuse(reader, "the map of a sparse file is damaged");
}

static bool add_extent_number(TarReader *reader, int64_t number)
{
    if (reader->entry.extents.length >= EXTENT_BYTES_MAX)
        return tar_refuse(reader->failure, E2BIG, "a sparse file has over 1,048,576 parts");
    buffer_put_u64(&reader->entry.extents, (uint64_t)number);
    return !reader->entry.extents.failed;
}

static bool add_stored_extents(TarReader *reader, const StoredExtent *extents, size_t count)
{
    for (size_t i = 0; i < count && *extents[i].offset; i++) {
        int64_t offset = 0;
        int64_t length = 0;
        if (!PARSE(extents[i].offset, &offset) || !PARSE(extents[i].length, &length))
            return refuse_extents(reader);
        if (!add_extent_number(reader, offset) || !add_extent_number(reader, length))
            return false;
    }
    return true;
}

static bool read_gnu_extents(TarReader *reader, const TarHeader *header)
{
    if (!PARSE(header->gnu.full_size, &reader->entry.full_size) || reader->entry.full_size < 0)
        return refuse_extents(reader);
    bool ok = add_stored_extents(reader, header->gnu.extents, COUNT(header->gnu.extents));
    TarHeader next = {.sparse.has_more = header->gnu.has_more};
    while (ok && next.sparse.has_more)
        ok = take(reader, &next, TAR_BLOCK) &&
             add_stored_extents(reader, next.sparse.extents, COUNT(next.sparse.extents));
    return ok;
}

static bool read_number_line(TarReader *reader, int64_t *number)
{
    char line[24];
    for (size_t length = 0; length < sizeof line && reader->offset < reader->data_end; length++) {
        if (!take(reader, &line[length], 1))
            return false;
        if (line[length] == '\n')
            return pax_parse_decimal(line, length, number) || refuse_extents(reader);
    }
    return refuse_extents(reader);
}

static bool read_listed_extents(TarReader *reader)
{
    int64_t count = 0;
    if (reader->entry.sparse_version != 1 || reader->entry.full_size < 0)
        return refuse_extents(reader);
    if (!read_number_line(reader, &count))
        return false;
    for (uint64_t i = 0; i < 2 * (uint64_t)count; i++) {
        int64_t number = 0;
        if (!read_number_line(reader, &number) || !add_extent_number(reader, number))
            return false;
    }
    return take(reader, NULL, padding_after(reader->offset)) &&
           (reader->offset <= reader->data_end || refuse_extents(reader));
}

/* Folds the older and GNU types into the common ones, and finds where the entry's data ends. */
static bool settle_type(TarReader *reader)
{
    TarEntry *entry = &reader->entry;
    EntryType type = entry->type;
    /* Some programs give a link or folder a size, though no data follows. */
    bool has_data = type < TYPE_HARD_LINK || type > TYPE_FIFO;
    reader->data_end = reader->offset + (has_data ? (uint64_t)entry->size : 0);
    if (type == TYPE_FILE || type == TYPE_OLD_FILE || type == TYPE_CONTIGUOUS ||
        type == TYPE_GNU_SPARSE)
        entry->type =
            *entry->name && entry->name[strlen(entry->name) - 1] == '/' ? TYPE_FOLDER : TYPE_FILE;
    else if (type == TYPE_GNU_FOLDER)
        entry->type = TYPE_FOLDER;
    else if (has_data)
        return tar_refuse(reader->failure, ENOTSUP, "it is of an unknown or multi-volume type");
    return true;
}

static bool decode_entry(TarReader *reader, const TarHeader *header, const Extensions *extensions)
{
    TarEntry *entry = &reader->entry;
    if (!decode_header(reader, header) || !set_long_name(reader, entry->name, &extensions->name) ||
        !set_long_name(reader, entry->target, &extensions->target) ||
        !pax_apply(&reader->global_records, entry, reader->failure) ||
        !pax_apply(&extensions->records, entry, reader->failure))
        return false;
    if (*entry->sparse_name)
        strcpy(entry->name, entry->sparse_name);
    return (header->type != TYPE_GNU_SPARSE || read_gnu_extents(reader, header)) &&
           settle_type(reader) && (entry->sparse_version == 0 || read_listed_extents(reader));
}

/* 1 if a header must follow. Real image layers stop without end blocks, some before the padding. */
static int skip_to_header(TarReader *reader)
{
    if (!take(reader, NULL, reader->data_end - reader->offset))
        return -1;
    *reader->entry.name = '\0';
    for (;;) {
        ssize_t available = fill(reader);
        if (available < 0 || (available == 0 && reader->end_optional))
            return (int)available;
        size_t padding = padding_after(reader->offset);
        if (padding == 0)
            return 1;
        if (!borrow(reader, &padding))
            return -1;
    }
}

int tar_read_entry(TarReader *reader)
{
    __attribute__((cleanup(extensions_clear))) Extensions extensions = {0};
    int found = skip_to_header(reader);
    while (found == 1) {
        TarHeader header;
        if (!take(reader, &header, TAR_BLOCK))
            return -1;
        if (is_zero(&header))
            return read_end(reader) ? 0 : -1;
        if (!check_header(reader, &header, &reader->entry.size))
            return -1;
        if (header.type == TYPE_GNU_LABEL)
            continue;
        Buffer *extension = extension_for(reader, &extensions, header.type);
        if (!extension)
            return decode_entry(reader, &header, &extensions) ? 1 : -1;
        if (!read_extension(reader, extension, (size_t)reader->entry.size))
            return -1;
    }
    return found;
}

static bool write_extent(TarReader *reader, int fd, uint64_t offset, uint64_t length)
{
    while (length > 0) {
        size_t part = length;
        const uint8_t *bytes = borrow(reader, &part);
        if (!bytes)
            return false;
        for (length -= part; part > 0;) {
            ssize_t put = TEMP_FAILURE_RETRY(pwrite(fd, bytes, part, (off_t)offset));
            if (put < 0)
                return false;
            bytes += put;
            part -= (size_t)put;
            offset += (uint64_t)put;
        }
    }
    return true;
}

bool tar_read_data(TarReader *reader, int fd)
{
    const TarEntry *entry = &reader->entry;
    if (entry->full_size < 0)
        return write_extent(reader, fd, 0, reader->data_end - reader->offset);
    uint64_t size = (uint64_t)entry->full_size;
    for (Reader extents = {entry->extents.data, entry->extents.length}; extents.left > 0;) {
        uint64_t offset = reader_u64(&extents);
        uint64_t length = reader_u64(&extents);
        if (extents.failed || offset > size || length > size - offset ||
            length > reader->data_end - reader->offset)
            return refuse_extents(reader);
        if (!write_extent(reader, fd, offset, length))
            return false;
    }
    return reader->offset == reader->data_end ? ftruncate(fd, entry->full_size) == 0
                                              : refuse_extents(reader);
}

#include "wire/buffer.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* malloc() starts a large block 16 bytes into a page. On AMD's processors, the kernel takes three
 * times as long to copy whole pages to a place that is 1 to 31 bytes into one. */
enum {
    LEAD_SIZE = 48
};

static void *block_of(const Buffer *buffer)
{
    return buffer->data ? buffer->data - LEAD_SIZE : NULL;
}

void buffer_clear(Buffer *buffer)
{
    free(block_of(buffer));
    *buffer = (Buffer){0};
}

uint8_t *buffer_reserve(Buffer *buffer, size_t size)
{
    if (buffer->failed || size > SIZE_MAX / 4 - buffer->length) {
        buffer->failed = true;
        errno = ENOMEM;
        return NULL;
    }
    size_t needed = buffer->length + size;
    if (needed > buffer->capacity || !buffer->data) {
        size_t capacity = needed + buffer->capacity / 2 + 256;
        uint8_t *block = realloc(block_of(buffer), LEAD_SIZE + capacity);
        if (!block) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = block + LEAD_SIZE;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->length;
}

void buffer_consume(Buffer *buffer, size_t size)
{
    buffer->length -= size;
    if (size > 0 && buffer->length > 0)
        memmove(buffer->data, buffer->data + size, buffer->length);
}

void buffer_put(Buffer *buffer, const void *data, size_t size)
{
    uint8_t *place = buffer_reserve(buffer, size);
    if (place && size > 0) {
        memcpy(place, data, size);
        buffer->length += size;
    }
}

void buffer_put_u32(Buffer *buffer, uint32_t value)
{
    value = htole32(value);
    buffer_put(buffer, &value, sizeof value);
}

void buffer_put_u64(Buffer *buffer, uint64_t value)
{
    value = htole64(value);
    buffer_put(buffer, &value, sizeof value);
}

void buffer_put_string(Buffer *buffer, const char *string)
{
    if (!string)
        string = "";
    size_t length = strlen(string);
    if (length > FRAME_PAYLOAD_MAX)
        buffer->failed = true;
    buffer_put_u32(buffer, (uint32_t)length);
    buffer_put(buffer, string, length + 1);
}

void buffer_put_strv(Buffer *buffer, char *const *strings)
{
    uint32_t count = 0;
    while (strings && strings[count])
        count++;
    buffer_put_u32(buffer, count);
    for (uint32_t i = 0; i < count; i++)
        buffer_put_string(buffer, strings[i]);
}

static const uint8_t *reader_skip(Reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        reader->failed = true;
        return NULL;
    }
    const uint8_t *taken = reader->data;
    reader->data += size;
    reader->left -= size;
    return taken;
}

size_t reader_drop(Reader *reader, size_t size)
{
    size = size < reader->left ? size : reader->left;
    if (size) {
        reader->data += size;
        reader->left -= size;
    }
    return size;
}

size_t reader_take(Reader *reader, void *data, size_t size)
{
    const uint8_t *start = reader->data;
    size = reader_drop(reader, size);
    if (size)
        memcpy(data, start, size);
    return size;
}

uint32_t reader_u32(Reader *reader)
{
    uint32_t value = 0;
    const uint8_t *bytes = reader_skip(reader, sizeof value);
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return le32toh(value);
}

uint64_t reader_u64(Reader *reader)
{
    uint64_t low = reader_u32(reader);
    return low | (uint64_t)reader_u32(reader) << 32;
}

const char *reader_string(Reader *reader)
{
    size_t length = reader_u32(reader);
    const char *string = (const char *)reader_skip(reader, length + 1);
    if (!string || strnlen(string, length + 1) != length) {
        reader->failed = true;
        return "";
    }
    return string;
}

char **reader_strv(Reader *reader)
{
    size_t count = reader_u32(reader);
    /* Every string takes bytes, so a count that the payload cannot hold allocates nothing. */
    char **strings = count <= reader->left ? calloc(count + 1, sizeof *strings) : NULL;
    if (!strings) {
        reader->failed = true;
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        strings[i] = (char *)reader_string(reader);
    return strings;
}

bool reader_finish(const Reader *reader)
{
    if (reader->failed || reader->left > 0) {
        errno = EPROTO;
        return false;
    }
    return true;
}

size_t frame_begin(Buffer *buffer, uint32_t type)
{
    size_t mark = buffer->length;
    buffer_put_u32(buffer, 0);
    buffer_put_u32(buffer, type);
    return mark;
}

void frame_end(Buffer *buffer, size_t mark)
{
    size_t size = buffer->length - mark - FRAME_HEADER_SIZE;
    if (buffer->failed || size > FRAME_PAYLOAD_MAX) {
        buffer->failed = true;
        return;
    }
    uint32_t length = htole32((uint32_t)size);
    memcpy(buffer->data + mark, &length, sizeof length);
}

void frame_put(Buffer *buffer, uint32_t type, const void *payload, size_t size)
{
    size_t mark = frame_begin(buffer, type);
    buffer_put(buffer, payload, size);
    frame_end(buffer, mark);
}

FrameHeader frame_header(uint32_t type, size_t size)
{
    FrameHeader header;
    memcpy(header.bytes, (uint32_t[]){htole32((uint32_t)size), htole32(type)}, sizeof header);
    return header;
}

int frame_parse(const uint8_t *data, size_t size, Frame *frame)
{
    if (size < FRAME_HEADER_SIZE)
        return 0;
    Reader header = {.data = data, .left = size};
    size_t length = reader_u32(&header);
    uint32_t type = reader_u32(&header);
    if (length > FRAME_PAYLOAD_MAX) {
        errno = EPROTO;
        return -1;
    }
    if (length > header.left)
        return 0;
    *frame = (Frame){
        .type = type,
        .payload = {.data = header.data, .left = length},
        .size = FRAME_HEADER_SIZE + length,
    };
    return 1;
}

size_t frames_trim(Buffer *frames, uint64_t passed, size_t keep)
{
    /* Dropping moves all that stays, so it waits until there is a good deal to drop. */
    if (frames->length <= keep + keep / 4 || passed < frames->length / 8)
        return 0;
    size_t dropped = 0;
    Frame frame;
    while (frame_parse(frames->data + dropped, frames->length - dropped, &frame) == 1 &&
           dropped + frame.size <= passed && frames->length - dropped - frame.size >= keep)
        dropped += frame.size;
    buffer_consume(frames, dropped);
    return dropped;
}

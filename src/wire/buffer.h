/* The one way that bytes are put on and taken off a socket between Hutch's programs.
 *
 * Numbers are little-endian. A string is a length, its bytes and a NUL, so a reader can lend it out
 * without a copy. Errors are sticky: make all the calls, then test `failed` once.
 *
 * Everything in src/wire needs libc alone, and reports failure as false or -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A growing run of bytes. Zeroed, it is empty. Only buffer_clear() can free `data`. */
typedef struct {
    uint8_t *data;
    size_t length;
    size_t capacity;
    bool failed; /* memory ran out, or a frame grew past FRAME_PAYLOAD_MAX */
} Buffer;

#define auto_buffer __attribute__((cleanup(buffer_clear))) Buffer

void buffer_clear(Buffer *buffer);

/* Makes room for `size` more bytes and returns where they go; the caller adds to `length`. */
uint8_t *buffer_reserve(Buffer *buffer, size_t size);

/* Drops the first `size` bytes. */
void buffer_consume(Buffer *buffer, size_t size);

void buffer_put(Buffer *buffer, const void *data, size_t size);
void buffer_put_u32(Buffer *buffer, uint32_t value);
void buffer_put_u64(Buffer *buffer, uint64_t value);

/* NULL is written as the empty string or the empty list. */
void buffer_put_string(Buffer *buffer, const char *string);
void buffer_put_strv(Buffer *buffer, char *const *strings);

/* A cursor over untrusted bytes. Reading past the end gives zeroes and empty strings. */
typedef struct {
    const uint8_t *data;
    size_t left;
    bool failed;
} Reader;

uint32_t reader_u32(Reader *reader);
uint64_t reader_u64(Reader *reader);

/* Passes over up to `size` bytes, and returns how many. */
size_t reader_drop(Reader *reader, size_t size);

/* Copies out up to `size` bytes, and returns how many. */
size_t reader_take(Reader *reader, void *data, size_t size);

/* Borrowed from the reader's bytes. An embedded NUL is a failure. */
const char *reader_string(Reader *reader);

/* A NULL-terminated array of borrowed strings, to be released with free(); NULL on failure. */
char **reader_strv(Reader *reader);

/* Whether every read succeeded and nothing is left over. Sets errno to EPROTO if not. */
bool reader_finish(const Reader *reader);

/* A frame is a payload's length, a type and the payload. */
enum {
    FRAME_HEADER_SIZE = 8,
    FRAME_PAYLOAD_MAX = 4 << 20,
};

typedef struct {
    uint32_t type;
    Reader payload;
    size_t size; /* header included */
} Frame;

/* Starts a frame, and returns the mark that frame_end() takes once the payload is put. */
size_t frame_begin(Buffer *buffer, uint32_t type);
void frame_end(Buffer *buffer, size_t mark);
void frame_put(Buffer *buffer, uint32_t type, const void *payload, size_t size);

/* For a payload that is sent from where it is, or read straight into its place. */
typedef struct {
    uint8_t bytes[FRAME_HEADER_SIZE];
} FrameHeader;

FrameHeader frame_header(uint32_t type, size_t size);

/* Finds the frame at the start of `data`: 1 if it is whole, 0 if more is needed, -1 if too large.
 */
int frame_parse(const uint8_t *data, size_t size, Frame *frame);

/* Drops whole frames from the first `passed` bytes, leaving at least the last `keep`. Returns how
 * many bytes went. */
size_t frames_trim(Buffer *frames, uint64_t passed, size_t keep);

#include "wire/websocket.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "wire/channel.h"

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    CONTROL = 0x08,
    MASKED = 0x80,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
    MASK_SIZE = 4,
    HEADER_MAX = 2 + 8 + MASK_SIZE,
    TLS_RECORD_MAX = 16 << 10,
    LONG_MESSAGE = 16 << 10,
    IDLE_CAPACITY_MAX = 8 * CHUNK_SIZE,
};

void message_reader_clear(MessageReader *reader)
{
    buffer_clear(&reader->input);
    buffer_clear(&reader->fragments);
}

/* A read that stops just past the end of a frame leaves next to nothing to move to the front. */
size_t message_reader_appetite(const MessageReader *reader)
{
    size_t size = (reader->missing ?: HEADER_MAX + CHUNK_SIZE) + HEADER_MAX;
    return MIN(MAX(size, TLS_RECORD_MAX), 2 * CHUNK_SIZE);
}

static size_t length_bytes(uint8_t code)
{
    return code == LENGTH_IN_8_BYTES ? 8 : code == LENGTH_IN_2_BYTES ? 2 : 0;
}

/* The mask stands just before the payload. */
static void apply_mask(uint8_t *payload, size_t size)
{
    const uint8_t *mask = payload - MASK_SIZE;
    uint32_t half;
    memcpy(&half, mask, MASK_SIZE);
    if (!half)
        return;
    uint64_t word;
    size_t at = 0;
    for (; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, payload + at, sizeof word);
        word ^= (uint64_t)half << 32 | half;
        memcpy(payload + at, &word, sizeof word);
    }
    for (; at < size; at++)
        payload[at] ^= mask[at % MASK_SIZE];
}

static int refuse(int number)
{
    errno = number;
    return -1;
}

/* Judges a frame by its first two bytes. */
static bool may_come_next(const MessageReader *reader, const uint8_t *bytes)
{
    if ((bytes[0] & RESERVED) || (bool)(bytes[1] & MASKED) != reader->from_client)
        return false;
    switch (bytes[0] & ~FINAL) {
    case OPCODE_CONTINUATION:
        return reader->fragmented != OPCODE_CONTINUATION;
    case OPCODE_TEXT:
    case OPCODE_BINARY:
        return reader->fragmented == OPCODE_CONTINUATION;
    case OPCODE_CLOSE:
    case OPCODE_PING:
    case OPCODE_PONG:
        return (bytes[0] & FINAL) && length_bytes(bytes[1] & ~MASKED) == 0;
    default:
        return false;
    }
}

/* Returns as message_take() does. */
static int take_frame(MessageReader *reader, RawMessage *frame, bool *final)
{
    size_t left = reader->input.length - reader->taken;
    reader->missing = 0;
    if (left < 2)
        return 0;
    uint8_t *bytes = reader->input.data + reader->taken;
    if (!may_come_next(reader, bytes))
        return refuse(EPROTO);
    uint8_t code = bytes[1] & ~MASKED;
    size_t count = length_bytes(code);
    size_t header = 2 + count + (reader->from_client ? MASK_SIZE : 0);
    if (left < header)
        return 0;
    uint64_t size = count ? 0 : code;
    for (size_t i = 0; i < count; i++)
        size = size << 8 | bytes[2 + i];
    size_t limit = reader->limit ?: MESSAGE_MAX;
    if (!(bytes[0] & CONTROL) && (size > limit || size + reader->fragments.length > limit))
        return refuse(EMSGSIZE);
    if (left - header < size) {
        reader->missing = size - (left - header);
        return 0;
    }
    if (reader->from_client)
        apply_mask(bytes + header, size);
    *final = bytes[0] & FINAL;
    *frame = (RawMessage){bytes[0] & ~FINAL, bytes + header, size};
    reader->taken += header + size;
    return 1;
}

static void drop_taken(MessageReader *reader)
{
    buffer_consume(&reader->input, reader->taken);
    reader->taken = 0;
    if (!reader->input.length && reader->input.capacity > IDLE_CAPACITY_MAX)
        buffer_clear(&reader->input);
}

int message_take(MessageReader *reader, RawMessage *message)
{
    Buffer *fragments = &reader->fragments;
    if (reader->fragmented == OPCODE_CONTINUATION)
        buffer_clear(fragments);
    bool final = false;
    int found;
    while ((found = take_frame(reader, message, &final)) > 0) {
        if (final && message->opcode != OPCODE_CONTINUATION)
            return 1;
        reader->fragmented = message->opcode ?: reader->fragmented;
        buffer_put(fragments, message->data, message->size);
        if (fragments->failed)
            return refuse(EMSGSIZE);
        if (final) {
            *message = (RawMessage){reader->fragmented, fragments->data, fragments->length};
            reader->fragmented = OPCODE_CONTINUATION;
            return 1;
        }
    }
    if (found == 0)
        drop_taken(reader);
    return found;
}

size_t message_take_start(MessageReader *reader, RawMessage *start)
{
    const Buffer *input = &reader->input;
    if (reader->missing < LONG_MESSAGE || input->data[0] != (FINAL | OPCODE_BINARY))
        return 0;
    size_t header = 2 + length_bytes(input->data[1]);
    *start = (RawMessage){OPCODE_BINARY, input->data + header, input->length - header};
    if (!start->size)
        return 0;
    reader->taken = input->length;
    return reader->missing;
}

void message_begin(Buffer *output, Opcode opcode, size_t size, bool masked)
{
    uint8_t code = size > UINT16_MAX           ? LENGTH_IN_8_BYTES
                   : size >= LENGTH_IN_2_BYTES ? LENGTH_IN_2_BYTES
                                               : (uint8_t)size;
    uint8_t header[HEADER_MAX] = {FINAL | opcode, (masked ? MASKED : 0) | code};
    size_t count = length_bytes(code);
    for (size_t i = 0; i < count; i++)
        header[2 + i] = (uint8_t)((uint64_t)size >> 8 * (count - 1 - i));
    buffer_put(output, header, 2 + count + (masked ? MASK_SIZE : 0));
}

void message_mask(Buffer *output, size_t size, uint32_t mask)
{
    if (output->failed)
        return;
    uint8_t *payload = output->data + output->length - size;
    memcpy(payload - MASK_SIZE, &mask, MASK_SIZE);
    apply_mask(payload, size);
}

void message_put(Buffer *output, Opcode opcode, const void *data, size_t size)
{
    message_begin(output, opcode, size, true);
    buffer_put(output, data, size);
}

#include "cli/websocket.h"

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    CONTROL = 0x08,
    MASKED = 0x80,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
    MASK_SIZE = 4,
};

void message_reader_clear(MessageReader *reader)
{
    buffer_clear(&reader->input);
    buffer_clear(&reader->fragments);
}

static size_t length_bytes(uint8_t code)
{
    return code == LENGTH_IN_8_BYTES ? 8 : code == LENGTH_IN_2_BYTES ? 2 : 0;
}

/* Returns as message_take() does. */
static int take_frame(MessageReader *reader, Message *frame, bool *final)
{
    size_t left = reader->input.length - reader->taken;
    if (left < 2)
        return 0;
    const uint8_t *bytes = reader->input.data + reader->taken;
    if ((bytes[0] & RESERVED) || (bytes[1] & MASKED))
        return -1;
    size_t header = 2 + length_bytes(bytes[1]);
    if (left < header)
        return 0;
    uint64_t size = header == 2 ? bytes[1] : 0;
    for (size_t i = 2; i < header; i++)
        size = size << 8 | bytes[i];
    if (size > MESSAGE_MAX)
        return -1;
    if (left - header < size)
        return 0;
    *final = bytes[0] & FINAL;
    *frame = (Message){bytes[0] & ~FINAL, bytes + header, size};
    reader->taken += header + size;
    return 1;
}

int message_take(MessageReader *reader, Message *message)
{
    Buffer *fragments = &reader->fragments;
    bool final = false;
    int found;
    while ((found = take_frame(reader, message, &final)) > 0) {
        if (message->opcode & CONTROL)
            return final ? 1 : -1;
        bool continues = message->opcode == OPCODE_CONTINUATION;
        if (continues != (reader->fragmented != OPCODE_CONTINUATION))
            return -1;
        if (final && !continues)
            return 1;
        if (!continues) {
            reader->fragmented = message->opcode;
            fragments->length = 0;
        }
        buffer_put(fragments, message->data, message->size);
        if (fragments->failed || fragments->length > MESSAGE_MAX)
            return -1;
        if (final) {
            *message = (Message){reader->fragmented, fragments->data, fragments->length};
            reader->fragmented = OPCODE_CONTINUATION;
            return 1;
        }
    }
    buffer_consume(&reader->input, reader->taken);
    reader->taken = 0;
    return found;
}

void message_put(Buffer *output, Opcode opcode, const void *data, size_t size)
{
    uint8_t code = size > UINT16_MAX           ? LENGTH_IN_8_BYTES
                   : size >= LENGTH_IN_2_BYTES ? LENGTH_IN_2_BYTES
                                               : (uint8_t)size;
    uint8_t header[2 + 8 + MASK_SIZE] = {FINAL | opcode, MASKED | code};
    size_t count = length_bytes(code);
    for (size_t i = 0; i < count; i++)
        header[2 + i] = (uint8_t)((uint64_t)size >> 8 * (count - 1 - i));
    buffer_put(output, header, 2 + count + MASK_SIZE);
    buffer_put(output, data, size);
}

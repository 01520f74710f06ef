/* WebSocket framing (RFC 6455) for either side, on buffers. */
#pragma once

#include "wire/buffer.h"

typedef enum {
    OPCODE_CONTINUATION = 0,
    OPCODE_TEXT = 1,
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
    OPCODE_PING = 9,
    OPCODE_PONG = 10,
} Opcode;

enum {
    MESSAGE_MAX = 16 << 20
};

typedef struct {
    Opcode opcode;
    const uint8_t *data;
    size_t size;
} RawMessage;

/* Zeroed, it is ready for a server's messages. Add what arrives to `input`. */
typedef struct {
    bool from_client; /* whose frames must be masked, as a server's must not */
    size_t limit;     /* of a message; 0 stands for MESSAGE_MAX */

    Buffer input;
    size_t taken;
    size_t missing; /* of the frame that `input` ends in, once its header has come */
    Buffer fragments;
    Opcode fragmented; /* the opcode of the message that `fragments` begins */
} MessageReader;

void message_reader_clear(MessageReader *reader);

/* How much is best added to `input` next. It is never less than a TLS record. */
size_t message_reader_appetite(const MessageReader *reader);

/* 1 with a whole message, which is valid until the reader is next used; 0 if more input is needed;
 * -1 with EMSGSIZE if the input breaks the limit, or with EPROTO if it breaks the protocol. */
int message_take(MessageReader *reader, RawMessage *message);

/* After message_take() gave 0: if a long binary message from a server has begun, takes what has
 * come of it, and returns how many bytes are still to come. The caller keeps those from `input`. */
size_t message_take_start(MessageReader *reader, RawMessage *start);

/* Appends the header of a message whose `size` bytes the caller puts next. With `masked`, it ends
 * in a mask of zeroes, which leaves those bytes as they are. */
void message_begin(Buffer *output, Opcode opcode, size_t size, bool masked);

/* Gives the masked message of `size` bytes that `output` ends in another mask. */
void message_mask(Buffer *output, size_t size, uint32_t mask);

/* A client's whole message, with a mask of zeroes. */
void message_put(Buffer *output, Opcode opcode, const void *data, size_t size);

/* The client's side of WebSocket framing (RFC 6455), on buffers. */
#pragma once

#include "wire/buffer.h"

/* The key and the mask guard against proxies, and a Unix socket has none: both are zero. */
#define WEBSOCKET_HEADERS                                                                          \
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"                   \
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"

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
} Message;

/* Zeroed, it is ready. Add what arrives to `input`. */
typedef struct {
    Buffer input;
    size_t taken;
    Buffer fragments;
    Opcode fragmented; /* the opcode of the message that `fragments` begins */
} MessageReader;

void message_reader_clear(MessageReader *reader);

/* 1 with a whole message, which is valid until the reader is next used; 0 if more input is needed;
 * -1 if the input breaks the protocol or MESSAGE_MAX. */
int message_take(MessageReader *reader, Message *message);

void message_put(Buffer *output, Opcode opcode, const void *data, size_t size);

/* Many connections to guests, carried as they are in the binary messages of one WebSocket. Each
 * sends only as much as its reader has made room for, so a slow one stalls no other.
 *
 * A message is a kind, a stream's number and the rest. Only hutchd opens streams. One thread makes
 * all the calls. */
#pragma once

#include "http/websocket.h"
#include "wire/buffer.h"

enum {
    STREAMS_MAX = 1024
};

typedef struct Streams Streams;

/* The runner's part. At hutchd it is zeroed. */
typedef struct {
    /* A non-blocking connection to the guest of a machine, or -1. */
    int (*connect)(void *context, const char *machine);

    /* Appends a connection's first frame to `frames`, as the guest is to get it. */
    void (*amend)(void *context, const char *machine, const Frame *request, Buffer *frames);

    void *context;
} Acceptor;

Streams *streams_new(WebSocket *socket, Acceptor acceptor);
void streams_free(Streams *streams);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Streams, streams_free)

unsigned streams_count(const Streams *streams);

/* Takes over `fd`, and joins it to the guest of `machine`. */
void streams_open(Streams *streams, const char *machine, int fd);

/* Acts on a binary message. */
void streams_receive(Streams *streams, GBytes *message);

/* Appends a struct pollfd for each stream, and returns until when to wait. Without `has_room`,
 * nothing is read. */
int64_t streams_plan(const Streams *streams, bool has_room, GArray *waits);

/* Acts on what poll() found. No other call may come between the two. */
void streams_advance(Streams *streams, const struct pollfd *waits);

/* Frames over a stream socket, with blocking calls. */
#pragma once

#include "wire/buffer.h"
#include "wire/wait.h"

enum {
    CHUNK_SIZE = 128 << 10 /* how much of a stream travels in one frame */
};

typedef struct {
    int fd; /* owned, non-blocking */
    Wait wait;
    Buffer input;
    size_t consumed;
    uint64_t sent; /* by channel_send_frame() */
} Channel;

#define auto_channel __attribute__((cleanup(channel_close))) Channel

void channel_close(Channel *channel);

/* Sends the frames in `frames`, and empties it. */
bool channel_send(Channel *channel, Buffer *frames);
bool channel_send_frame(Channel *channel, uint32_t type, const void *payload, size_t size);

/* The next frame, which is valid until the next call. The peer's hang-up is ECONNRESET. */
bool channel_receive(Channel *channel, Frame *frame);

/* The same without waiting: fails with EAGAIN while no whole frame has arrived. */
bool channel_try_receive(Channel *channel, Frame *frame);

/* A short cut for a large stream: if a large frame of this type is next, moves what it can of its
 * payload into `pipe`, with no copy and no wait, and returns how much. The rest is then the next
 * frame. After 0, go on with channel_try_receive(), which also tells of any failure. */
size_t channel_splice(Channel *channel, uint32_t type, int pipe);

/* What has arrived past the last frame, for a conversation that goes on without frames. */
Reader channel_unread(const Channel *channel);

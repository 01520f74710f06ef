#include "wire/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    FIRST_READ_SIZE = 2048, /* most conversations are small, and fresh pages cost faults */
    LARGE_FRAME = 16 << 10,
};

void channel_close(Channel *channel)
{
    fd_close(&channel->fd);
    buffer_clear(&channel->input);
    channel->consumed = 0;
}

bool channel_send(Channel *channel, Buffer *frames)
{
    if (frames->failed)
        return fail_with(E2BIG);
    size_t length = frames->length;
    frames->length = 0;
    return fd_write(channel->fd, frames->data, length, channel->wait);
}

bool channel_send_frame(Channel *channel, uint32_t type, const void *payload, size_t size)
{
    if (size > FRAME_PAYLOAD_MAX)
        return fail_with(E2BIG);
    if (is_becoming_large(channel->sent, size))
        socket_widen(channel->fd);
    channel->sent += size;
    FrameHeader header = frame_header(type, size);
    for (Reader head = {header.bytes, sizeof header}, body = {payload, size};
         head.left || body.left;)
        if (!fd_write_some(channel->fd, &head, &body) &&
            (errno != EAGAIN || !wait_for(channel->wait, channel->fd, POLLOUT)))
            return false;
    return true;
}

/* A read that stops at the header after a large frame leaves only that to move to the front. */
static size_t appetite(const Channel *channel)
{
    Reader unread = channel_unread(channel);
    size_t have = unread.left;
    size_t size = have < FRAME_HEADER_SIZE ? 0 : FRAME_HEADER_SIZE + reader_u32(&unread);
    if (size >= LARGE_FRAME)
        return MIN(size - have + FRAME_HEADER_SIZE, 2 * CHUNK_SIZE);
    return channel->input.length < FIRST_READ_SIZE && channel->input.capacity < CHUNK_SIZE
               ? FIRST_READ_SIZE
               : CHUNK_SIZE + 2 * FRAME_HEADER_SIZE;
}

static bool fill(Channel *channel, size_t size)
{
    Buffer *input = &channel->input;
    buffer_consume(input, channel->consumed);
    channel->consumed = 0;
    uint8_t *place = buffer_reserve(input, size);
    ssize_t got = place ? read(channel->fd, place, size) : -1;
    if (got <= 0)
        return got == 0 ? fail_with(ECONNRESET) : false;
    input->length += (size_t)got;
    return true;
}

bool channel_try_receive(Channel *channel, Frame *frame)
{
    for (;;) {
        size_t unread = channel->input.length - channel->consumed;
        int found =
            unread ? frame_parse(channel->input.data + channel->consumed, unread, frame) : 0;
        if (found > 0) {
            channel->consumed += frame->size;
            return true;
        }
        if (found < 0 || !fill(channel, appetite(channel)))
            return false;
    }
}

bool channel_receive(Channel *channel, Frame *frame)
{
    /* A peer that never pauses must not outrun the deadline. */
    if (channel->wait.deadline != NO_DEADLINE && now_ms() > channel->wait.deadline)
        return fail_with(ETIMEDOUT);
    while (!channel_try_receive(channel, frame))
        if (errno != EAGAIN || !wait_for(channel->wait, channel->fd, POLLIN))
            return false;
    return true;
}

size_t channel_splice(Channel *channel, uint32_t type, int pipe)
{
    if (!channel_unread(channel).left && !fill(channel, FRAME_HEADER_SIZE))
        return 0;
    Reader unread = channel_unread(channel);
    size_t size = reader_u32(&unread);
    if (reader_u32(&unread) != type || unread.failed || unread.left || size < LARGE_FRAME ||
        size > FRAME_PAYLOAD_MAX)
        return 0;
    ssize_t moved = splice(channel->fd, NULL, pipe, NULL, size, SPLICE_F_NONBLOCK);
    if (moved <= 0)
        return 0;
    size -= (size_t)moved;
    memcpy(channel->input.data + channel->consumed, frame_header(type, size).bytes,
           FRAME_HEADER_SIZE);
    channel->consumed += size ? 0 : FRAME_HEADER_SIZE;
    return (size_t)moved;
}

Reader channel_unread(const Channel *channel)
{
    if (!channel->input.data)
        return (Reader){0};
    return (Reader){channel->input.data + channel->consumed,
                    channel->input.length - channel->consumed};
}

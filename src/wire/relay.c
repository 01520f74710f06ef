#include "wire/relay.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wire/channel.h"

typedef struct {
    int from, to;
    Buffer pending;
    bool ended;
} Direction;

static bool advance(Direction *direction)
{
    Buffer *pending = &direction->pending;
    if (!pending->length && !direction->ended) {
        uint8_t *place = buffer_reserve(pending, CHUNK_SIZE);
        ssize_t got = place ? read(direction->from, place, CHUNK_SIZE) : -1;
        if (got < 0)
            return errno == EAGAIN;
        pending->length = (size_t)got;
        direction->ended = got == 0;
        if (direction->ended)
            shutdown(direction->to, SHUT_WR);
    }
    if (!pending->length)
        return true;
    ssize_t put = send(direction->to, pending->data, pending->length, MSG_NOSIGNAL);
    if (put < 0)
        return errno == EAGAIN;
    buffer_consume(pending, (size_t)put);
    return true;
}

static struct pollfd interest(const Direction *direction)
{
    if (direction->pending.length)
        return (struct pollfd){direction->to, POLLOUT};
    return (struct pollfd){direction->ended ? -1 : direction->from, POLLIN};
}

void relay(int a, int b, Reader early)
{
    Direction out = {a, b};
    Direction back = {b, a};
    buffer_put(&out.pending, early.data, early.left);
    while (advance(&out) && advance(&back) && !(out.ended && back.ended)) {
        struct pollfd waits[] = {interest(&out), interest(&back)};
        poll(waits, 2, -1);
    }
    buffer_clear(&out.pending);
    buffer_clear(&back.pending);
}

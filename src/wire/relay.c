#include "wire/relay.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wire/channel.h"

typedef struct {
    int from, to;
    Buffer pending;
    bool drained; /* `from` has no more */
    bool refused; /* `to` takes no more */
} Direction;

static void take(Direction *direction)
{
    uint8_t *place = buffer_reserve(&direction->pending, CHUNK_SIZE);
    ssize_t got = place ? read(direction->from, place, CHUNK_SIZE) : 0;
    if (got > 0) {
        direction->pending.length = (size_t)got;
    } else if (got == 0 || errno != EAGAIN) {
        direction->drained = true;
        shutdown(direction->to, SHUT_WR);
    }
}

/* What is refused is still read and dropped: its sender may read the answer only after that. */
static void give(Direction *direction)
{
    Buffer *pending = &direction->pending;
    ssize_t put = send(direction->to, pending->data, pending->length, MSG_NOSIGNAL);
    direction->refused |= put < 0 && errno != EAGAIN;
    buffer_consume(pending, direction->refused ? pending->length : put > 0 ? (size_t)put : 0);
}

static bool is_open(const Direction *direction)
{
    return !direction->drained && !direction->refused;
}

/* `to` is watched with nothing to send as well, for its hang-up. */
static void plan(const Direction *direction, struct pollfd waits[2])
{
    bool has_pending = direction->pending.length > 0;
    waits[0] = (struct pollfd){direction->drained || has_pending ? -1 : direction->from, POLLIN};
    waits[1] = (struct pollfd){is_open(direction) ? direction->to : -1, has_pending ? POLLOUT : 0};
}

static void advance(Direction *direction, const struct pollfd waits[2])
{
    direction->refused |= (waits[1].revents & (POLLHUP | POLLERR)) != 0;
    if (waits[0].revents)
        take(direction);
    if (direction->pending.length)
        give(direction);
}

void relay(int a, int b, Reader early)
{
    Direction out = {a, b};
    Direction back = {b, a};
    buffer_put(&out.pending, early.data, early.left);
    while (is_open(&out) || is_open(&back)) {
        struct pollfd waits[4];
        plan(&out, waits);
        plan(&back, waits + 2);
        if (poll(waits, 4, -1) < 0 && errno != EINTR)
            break;
        advance(&out, waits);
        advance(&back, waits + 2);
    }
    buffer_clear(&out.pending);
    buffer_clear(&back.pending);
}

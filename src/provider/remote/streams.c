#include "provider/remote/streams.h"

#include <errno.h>
#include <sys/socket.h>

#include "wire/channel.h"
#include "wire/fd.h"

enum {
    WINDOW = 512 << 10,
    /* What hutchd wrote before it hung up is sent without credit, or the guest of a command that
     * reads no input would never learn of it. */
    OVERDRAFT_MAX = FRAME_PAYLOAD_MAX + WINDOW,
    LINGER_MS = 2000, /* that a guest has to take more of it */
    NUMBER_SIZE = 4,
};

typedef enum {
    STREAM_OPEN = 1, /* the machine's name, as a string */
    STREAM_DATA,
    STREAM_CREDIT, /* how many more bytes were delivered */
    STREAM_END,    /* no more data follows */
    STREAM_CLOSE,  /* nor is any more taken */
} Kind;

typedef struct {
    uint32_t number;
    int fd;
    int64_t credit;
    uint32_t delivered; /* and not yet credited */
    Buffer pending;
    char *machine;                /* at the runner, until the first frame is whole */
    bool drained, hung_up;        /* what `fd` has done */
    bool peer_ended, peer_closed; /* what the other end has said */
    int64_t deadline;
} Stream;

struct Streams {
    WebSocket *socket;
    Acceptor acceptor;
    GPtrArray *all;
    uint32_t last_number;
    uint8_t scratch[NUMBER_SIZE + CHUNK_SIZE];
};

static void stream_free(void *pointer)
{
    Stream *stream = pointer;
    fd_close(&stream->fd);
    buffer_clear(&stream->pending);
    g_free(stream->machine);
    g_free(stream);
}

Streams *streams_new(WebSocket *socket, Acceptor acceptor)
{
    Streams *streams = g_new0(Streams, 1);
    streams->socket = socket;
    streams->acceptor = acceptor;
    streams->all = g_ptr_array_new_with_free_func(stream_free);
    return streams;
}

void streams_free(Streams *streams)
{
    g_ptr_array_unref(streams->all);
    g_free(streams);
}

unsigned streams_count(const Streams *streams)
{
    return streams->all->len;
}

/* Sends the `size` bytes that stand in the scratch space after the number. */
static void tell(Streams *streams, Kind kind, uint32_t number, size_t size)
{
    memcpy(streams->scratch, &(uint32_t){GUINT32_TO_LE(number)}, NUMBER_SIZE);
    websocket_send_bytes(streams->socket, kind, streams->scratch, NUMBER_SIZE + size);
}

static Stream *add(Streams *streams, uint32_t number, int fd)
{
    Stream *stream = g_new(Stream, 1);
    *stream = (Stream){number, fd, WINDOW, .deadline = NO_DEADLINE};
    g_ptr_array_add(streams->all, stream);
    return stream;
}

static bool may_read(const Streams *streams, const Stream *stream)
{
    bool may_overdraw = stream->hung_up && !streams->acceptor.connect;
    return !stream->drained && !stream->peer_closed && (stream->credit > 0 || may_overdraw);
}

static void take(Streams *streams, Stream *stream)
{
    size_t room = stream->credit > 0 ? (size_t)MIN(stream->credit, CHUNK_SIZE) : CHUNK_SIZE;
    ssize_t got = recv(stream->fd, streams->scratch + NUMBER_SIZE, room, 0);
    if (got > 0) {
        stream->credit -= got;
        tell(streams, STREAM_DATA, stream->number, (size_t)got);
    } else if (got == 0 || errno != EAGAIN) {
        stream->drained = true;
        if (!stream->hung_up)
            tell(streams, STREAM_END, stream->number, 0);
    }
}

static bool is_owed(const Stream *stream)
{
    return stream->pending.length && !stream->machine;
}

/* What is refused is dropped: its sender may read the answer only once it has sent all. */
static void give(Streams *streams, Stream *stream)
{
    Buffer *pending = &stream->pending;
    ssize_t put =
        is_owed(stream) ? send(stream->fd, pending->data, pending->length, MSG_NOSIGNAL) : 0;
    size_t gone = put >= 0 ? (size_t)put : errno == EAGAIN ? 0 : pending->length;
    buffer_consume(pending, gone);
    stream->delivered += gone;
    if (stream->peer_closed && streams->acceptor.connect &&
        (gone || stream->deadline == NO_DEADLINE))
        stream->deadline = now_ms() + LINGER_MS;
    if (stream->peer_ended && !pending->length)
        shutdown(stream->fd, SHUT_WR);
    if (stream->delivered >= WINDOW / 4 && !stream->peer_closed) {
        memcpy(streams->scratch + NUMBER_SIZE, &(uint32_t){GUINT32_TO_LE(stream->delivered)}, 4);
        tell(streams, STREAM_CREDIT, stream->number, 4);
        stream->delivered = 0;
    }
}

static bool is_spent(const Streams *streams, const Stream *stream)
{
    size_t most = WINDOW + (streams->acceptor.connect ? OVERDRAFT_MAX : 0);
    return (stream->hung_up && stream->drained) || stream->pending.length > most ||
           (stream->peer_closed && (!stream->pending.length || now_ms() >= stream->deadline));
}

static void drop_if_spent(Streams *streams, unsigned index)
{
    const Stream *stream = streams->all->pdata[index];
    if (!is_spent(streams, stream))
        return;
    if (!stream->peer_closed)
        tell(streams, STREAM_CLOSE, stream->number, 0);
    g_ptr_array_remove_index_fast(streams->all, index);
}

void streams_open(Streams *streams, const char *machine, int fd)
{
    Stream *stream = add(streams, ++streams->last_number, fd);
    auto_buffer opening = {0};
    buffer_put_u32(&opening, stream->number);
    buffer_put_string(&opening, machine);
    websocket_send_bytes(streams->socket, STREAM_OPEN, opening.data, opening.length);
    take(streams, stream);
}

static void accept_stream(Streams *streams, uint32_t number, Reader rest)
{
    const Acceptor *acceptor = &streams->acceptor;
    const char *machine = reader_string(&rest);
    /* hutchd may open one while we still linger over another. */
    bool wanted = reader_finish(&rest) && streams->all->len < 2 * STREAMS_MAX;
    int fd = wanted ? acceptor->connect(acceptor->context, machine) : -1;
    if (fd >= 0)
        add(streams, number, fd)->machine = g_strdup(machine);
    else
        tell(streams, STREAM_CLOSE, number, 0);
}

static bool amend_request(const Streams *streams, Stream *stream)
{
    auto_buffer arrived = {0};
    Frame request;
    if (frame_parse(stream->pending.data, stream->pending.length, &request) != 1)
        return false;
    arrived = stream->pending;
    stream->pending = (Buffer){0};
    streams->acceptor.amend(streams->acceptor.context, stream->machine, &request, &stream->pending);
    buffer_put(&stream->pending, arrived.data + request.size, arrived.length - request.size);
    g_clear_pointer(&stream->machine, g_free);
    return true;
}

static gboolean has_number(const void *stream, const void *number)
{
    return ((const Stream *)stream)->number == *(const uint32_t *)number;
}

void streams_receive(Streams *streams, GBytes *message)
{
    Reader rest = {0};
    rest.data = g_bytes_get_data(message, &rest.left);
    uint8_t kind = 0;
    reader_take(&rest, &kind, 1);
    uint32_t number = reader_u32(&rest);
    unsigned index = 0;
    if (!g_ptr_array_find_with_equal_func(streams->all, &number, has_number, &index)) {
        if (kind == STREAM_OPEN && streams->acceptor.connect)
            accept_stream(streams, number, rest);
        return;
    }
    Stream *stream = streams->all->pdata[index];
    if (kind == STREAM_DATA)
        buffer_put(&stream->pending, rest.data, rest.left);
    if (kind == STREAM_DATA && stream->machine && !amend_request(streams, stream))
        stream->delivered += rest.left; /* a request may be larger than the window */
    if (kind == STREAM_CREDIT) {
        int64_t credit = stream->credit + reader_u32(&rest);
        stream->credit = MIN(credit, WINDOW);
    }
    stream->peer_ended |= kind == STREAM_END;
    stream->peer_closed |= kind == STREAM_CLOSE;
    give(streams, stream);
    drop_if_spent(streams, index);
}

int64_t streams_plan(const Streams *streams, bool has_room, GArray *waits)
{
    int64_t deadline = NO_DEADLINE;
    for (unsigned i = 0; i < streams->all->len; i++) {
        const Stream *stream = streams->all->pdata[i];
        short events =
            (has_room && may_read(streams, stream) ? POLLIN : 0) | (is_owed(stream) ? POLLOUT : 0);
        struct pollfd wait = {events || !stream->hung_up ? stream->fd : -1, events};
        g_array_append_val(waits, wait);
        deadline = MIN(deadline, stream->deadline);
    }
    return deadline;
}

void streams_advance(Streams *streams, const struct pollfd *waits)
{
    for (unsigned i = streams->all->len; i-- > 0;) {
        Stream *stream = streams->all->pdata[i];
        stream->hung_up |= (waits[i].revents & (POLLHUP | POLLERR)) != 0;
        if (waits[i].revents && (waits[i].events & POLLIN))
            take(streams, stream);
        if (waits[i].revents && stream->pending.length)
            give(streams, stream);
        drop_if_spent(streams, i);
    }
}

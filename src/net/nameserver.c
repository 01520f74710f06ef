/* libslirp can only pass a TCP connection on to a socket, where the names in it would go unchecked.
 * So the few that carry large answers end here. That takes little of TCP: a frame that is written
 * to a tap is in the guest's kernel when the call returns, so nothing is ever sent twice. */
#include "net/nameserver.h"

#include "net/dns.h"
#include "net/forwarder.h"
#include "wire/buffer.h"

enum {
    STREAMS_MAX = 32,
    LENGTH_SIZE = 2, /* what precedes a message in TCP */
    SEGMENT_MAX = 16 << 10,
    UNREAD_MAX = 4 << 10,
    UNSENT_MAX = 128 << 10,
};

typedef struct {
    Flow flow;
    uint32_t expected; /* the guest's next sequence number */
    uint32_t sequence; /* ours */
    uint32_t window_end;
    Buffer queries, answers;
    int pending;
    bool guest_finished;
} Stream;

struct Nameserver {
    const Tap *tap;
    Forwarder *forwarder;
    GQueue streams; /* the oldest first */
};

static void stream_free(void *data)
{
    Stream *stream = data;
    buffer_clear(&stream->queries);
    buffer_clear(&stream->answers);
    g_free(stream);
}

static Stream *stream_find(const Nameserver *server, const Flow *flow)
{
    for (const GList *node = server->streams.head; node; node = node->next)
        if (flow_equal(&((Stream *)node->data)->flow, flow))
            return node->data;
    return NULL;
}

/* Sends the first `size` bytes of the answers. */
static void stream_send(const Nameserver *server, Stream *stream, uint8_t flags, size_t size)
{
    Segment segment = {stream->sequence, stream->expected, UINT16_MAX, flags | TH_ACK};
    tap_send_tcp(server->tap, &stream->flow, segment, stream->answers.data, size);
    buffer_consume(&stream->answers, size);
    stream->sequence += size + !!(flags & TH_SYN);
}

static void stream_forget(Nameserver *server, Stream *stream)
{
    g_queue_remove(&server->streams, stream);
    stream_free(stream);
}

static void stream_end(Nameserver *server, Stream *stream, uint8_t flag)
{
    stream_send(server, stream, flag, 0);
    stream_forget(server, stream);
}

static void stream_flush(Nameserver *server, Stream *stream)
{
    while (stream->answers.length > 0) {
        int32_t room = (int32_t)(stream->window_end - stream->sequence);
        if (room <= 0)
            return;
        size_t size = MIN(stream->answers.length, SEGMENT_MAX);
        stream_send(server, stream, TH_PUSH, MIN(size, (size_t)room));
    }
    if (stream->guest_finished && stream->pending <= 0)
        stream_end(server, stream, TH_FIN);
}

static void on_answer(void *data, const Flow *flow, const uint8_t *answer, size_t size)
{
    Nameserver *server = data;
    if (flow->protocol == IPPROTO_UDP)
        tap_send_udp(server->tap, flow, answer, size);
    Stream *stream = stream_find(server, flow);
    if (!stream)
        return;
    stream->pending--;
    if (stream->answers.length < UNSENT_MAX) {
        buffer_put(&stream->answers, (uint8_t[]){size >> 8, size & UINT8_MAX}, LENGTH_SIZE);
        buffer_put(&stream->answers, answer, size);
    }
    stream_flush(server, stream);
}

/* Asks each query that is whole by now. Returns false at one that is none, or at a flood. */
static bool stream_ask(Nameserver *server, Stream *stream)
{
    Buffer *queries = &stream->queries;
    if (queries->length > UNREAD_MAX)
        return false;
    while (queries->length >= LENGTH_SIZE) {
        size_t size = queries->data[0] << 8 | queries->data[1];
        if (queries->length < LENGTH_SIZE + size)
            break;
        stream->pending++;
        if (!forwarder_ask(server->forwarder, &stream->flow, queries->data + LENGTH_SIZE, size))
            return false;
        buffer_consume(queries, LENGTH_SIZE + size);
    }
    return true;
}

static void stream_accept(Nameserver *server, const Packet *syn)
{
    if (server->streams.length >= STREAMS_MAX)
        stream_end(server, g_queue_peek_head(&server->streams), TH_RST);
    Stream *stream = g_new(Stream, 1);
    *stream = (Stream){.flow = syn->flow, .expected = syn->segment.sequence + 1};
    g_queue_push_tail(&server->streams, stream);
    stream_send(server, stream, TH_SYN, 0);
}

static void stream_input(Nameserver *server, Stream *stream, const Packet *packet)
{
    stream->window_end = packet->segment.acknowledged + packet->segment.window;
    bool in_order = !stream->guest_finished && packet->segment.sequence == stream->expected;
    if (in_order) {
        stream->expected = packet_sequence_end(packet);
        buffer_put(&stream->queries, packet->payload, packet->size);
        if (!stream_ask(server, stream)) {
            stream_end(server, stream, TH_RST);
            return;
        }
        stream->guest_finished = packet->segment.flags & TH_FIN;
    }
    if (packet_sequence_end(packet) != packet->segment.sequence)
        stream_send(server, stream, 0, 0);
    stream_flush(server, stream);
}

static void tcp_input(Nameserver *server, const Packet *packet)
{
    Stream *stream = stream_find(server, &packet->flow);
    uint8_t flags = packet->segment.flags;
    if (stream && (flags & (TH_SYN | TH_RST)))
        stream_forget(server, g_steal_pointer(&stream));
    if (stream)
        stream_input(server, stream, packet);
    else if (flags & TH_SYN)
        stream_accept(server, packet);
    else if (packet->size > 0) /* a bare segment is what acknowledges our FIN */
        tap_refuse(server->tap, packet);
}

Nameserver *nameserver_new(Loop *loop, const Tap *tap, Filter *filter, char *const *resolvers)
{
    Nameserver *server = g_new(Nameserver, 1);
    *server = (Nameserver){tap, forwarder_new(loop, filter, resolvers, on_answer, server)};
    return server;
}

void nameserver_free(Nameserver *server)
{
    forwarder_free(server->forwarder);
    g_queue_clear_full(&server->streams, stream_free);
    g_free(server);
}

void nameserver_input(Nameserver *server, const Packet *packet)
{
    bool served = packet->flow.port == NS_DEFAULTPORT;
    if (served && packet->flow.protocol == IPPROTO_TCP)
        tcp_input(server, packet);
    else if (!served ||
             !forwarder_ask(server->forwarder, &packet->flow, packet->payload, packet->size))
        tap_refuse(server->tap, packet);
}

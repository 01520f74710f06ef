#include "net/connections.h"

#include <libslirp.h>
#include <netinet/if_ether.h>
#include <unistd.h>

#include "net/control.h"
#include "wire/fd.h"

enum {
    SOCKETS_PER_TURN = 16,
    /* libslirp has no window scaling. With this MTU, two full segments fit in its 64 KiB. */
    SLIRP_MTU = 32767 + 40,
};

typedef struct {
    Flow flow;
    int fd;
    uint32_t wanted, watched, ready; /* epoll events */
    uint32_t sent, acknowledged;     /* by libslirp: the next sequence number of each side */
    bool has_gap;                    /* libslirp holds a segment that came early, */
    uint32_t gap_end;                /* which starts here */
    bool established;
    bool broken; /* the guest's next segment resets both sides */
} Connection;

struct Connections {
    Loop *loop;
    const Tap *tap;
    Slirp *slirp;
    GHashTable *by_flow, *by_fd;
    /* An epoll set of their own, so that many sockets get no more turns than few. */
    Watch sockets;
    Timer turn;
    const Packet *input; /* the segment that libslirp is being given */
    bool replied;        /* to that segment */
};

static bool is_after(uint32_t sequence, uint32_t other)
{
    return (int32_t)(sequence - other) > 0;
}

static void note_sent(Connections *connections, const uint8_t *packet, size_t size)
{
    struct {
        struct iphdr ip;
        struct tcphdr tcp;
    } head;
    if (size < sizeof head)
        return;
    memcpy(&head, packet, sizeof head);
    Flow flow = {ntohl(head.ip.saddr), ntohs(head.tcp.th_sport), ntohs(head.tcp.th_dport),
                 head.ip.protocol};
    Connection *connection = g_hash_table_lookup(connections->by_flow, &flow);
    if (!connection)
        return;
    uint32_t end = ntohl(head.tcp.th_seq) + size - sizeof head.ip - head.tcp.th_off * 4U +
                   head.tcp.syn + head.tcp.fin;
    if (head.tcp.syn || is_after(end, connection->sent))
        connection->sent = end;
    connection->acknowledged = ntohl(head.tcp.th_ack);
    connections->replied = true;
}

static ssize_t on_slirp_frame(const void *frame, size_t size, void *data)
{
    Connections *connections = data;
    const uint8_t *packet = (const uint8_t *)frame + ETH_HLEN;
    note_sent(connections, packet, size - ETH_HLEN);
    tap_send_ip(connections->tap, packet, size - ETH_HLEN);
    return (ssize_t)size;
}

/* Sends the guest an empty segment, `behind` the point that libslirp has come to. */
static void send_bare(const Connections *connections, const Connection *connection, uint8_t flags,
                      uint32_t behind)
{
    Segment segment = {connection->sent - behind, connection->acknowledged, .flags = flags};
    tap_send_tcp(connections->tap, &connection->flow, segment, NULL, 0);
}

/* libslirp opens a socket only while it is given a SYN. */
static void on_slirp_open(int fd, void *data)
{
    Connections *connections = data;
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){connections->input->flow, fd,
                               .acknowledged = packet_sequence_end(connections->input)};
    g_hash_table_insert(connections->by_fd, GINT_TO_POINTER(fd), connection);
    g_hash_table_insert(connections->by_flow, &connection->flow, connection);
    loop_count(connections->loop, 1);
}

static void on_slirp_close(int fd, void *data)
{
    Connections *connections = data;
    Connection *connection = g_hash_table_lookup(connections->by_fd, GINT_TO_POINTER(fd));
    if (!connection)
        return;
    g_hash_table_remove(connections->by_flow, &connection->flow);
    g_hash_table_remove(connections->by_fd, GINT_TO_POINTER(fd));
    loop_count(connections->loop, -1);
}

static int on_slirp_wants(int fd, int events, void *data)
{
    Connections *connections = data;
    Connection *connection = g_hash_table_lookup(connections->by_fd, GINT_TO_POINTER(fd));
    connection->wanted =
        (events & SLIRP_POLL_IN ? EPOLLIN : 0) | (events & SLIRP_POLL_OUT ? EPOLLOUT : 0);
    return fd;
}

/* An error is reported as readiness for what was asked, and the next call then meets it. Told of
 * the error itself, libslirp would read even into a full buffer, and fail an assertion. */
static int on_slirp_asks(int fd, void *data)
{
    Connections *connections = data;
    Connection *connection = g_hash_table_lookup(connections->by_fd, GINT_TO_POINTER(fd));
    uint32_t ready =
        connection->ready & (EPOLLERR | EPOLLHUP) ? connection->watched : connection->ready;
    connection->ready = 0;
    return (ready & EPOLLIN ? SLIRP_POLL_IN : 0) | (ready & EPOLLOUT ? SLIRP_POLL_OUT : 0);
}

static int64_t on_slirp_clock(G_GNUC_UNUSED void *data)
{
    return now_ms() * 1000 * 1000;
}

static void on_slirp_complaint(G_GNUC_UNUSED const char *message, G_GNUC_UNUSED void *data)
{
    /* Not logged, since a guest could fill the log. */
}

static void on_slirp_notify(G_GNUC_UNUSED void *data)
{
    /* A turn follows every input anyway. */
}

static bool start_slirp(Connections *connections)
{
    static const SlirpCb callbacks = {
        .send_packet = on_slirp_frame,
        .guest_error = on_slirp_complaint,
        .clock_get_ns = on_slirp_clock,
        .register_poll_fd = on_slirp_open,
        .unregister_poll_fd = on_slirp_close,
        .notify = on_slirp_notify,
    };
    SlirpConfig config = {
        .version = 4,
        .in_enabled = true,
        .vnetwork = {htonl(LINK_NETWORK)},
        .vnetmask = {inet_addr(NET_NETMASK)},
        .vhost = {htonl(LINK_GATEWAY)},
        .if_mtu = SLIRP_MTU,
        .if_mru = SLIRP_MTU,
        .disable_dns = true,
        .disable_dhcp = true,
    };
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0 || !watch_start(&connections->sockets, connections->loop, epoll, EPOLLIN))
        return false;
    connections->slirp = slirp_new(&config, &callbacks, connections);
    /* libslirp sends nothing until it has the guest's MAC. Any will do: the tap sets its own. */
    struct {
        struct ether_header ethernet;
        struct ether_arp arp;
    } announcement = {{.ether_type = htons(ETHERTYPE_ARP)}, {.arp_op = htons(ARPOP_REPLY)}};
    memcpy(announcement.arp.arp_spa, &(uint32_t){htonl(LINK_GUEST)}, sizeof(uint32_t));
    slirp_input(connections->slirp, (const uint8_t *)&announcement, sizeof announcement);
    return true;
}

static void stop_slirp(Connections *connections)
{
    g_clear_pointer(&connections->slirp, slirp_cleanup);
    watch_stop(&connections->sockets);
    timer_stop(&connections->turn);
}

/* A socket that libslirp has no use for leaves the set, where its hang-up would be reported. */
static void update_watched(G_GNUC_UNUSED void *fd, void *value, void *data)
{
    Connection *connection = value;
    const Connections *connections = data;
    struct epoll_event event = {connection->wanted, {.ptr = connection}};
    int change = !connection->wanted   ? EPOLL_CTL_DEL
                 : connection->watched ? EPOLL_CTL_MOD
                                       : EPOLL_CTL_ADD;
    if (connection->wanted != connection->watched &&
        epoll_ctl(connections->sockets.fd, change, connection->fd, &event) == 0)
        connection->watched = connection->wanted;
    connection->wanted = 0;
}

/* libslirp passes a peer's reset on only if it meets it in reading; in writing, it leaves the guest
 * waiting at a closed window. A keep-alive probe makes the guest send a segment to refuse. */
static void note_ready(const Connections *connections, Connection *connection, uint32_t events)
{
    connection->ready = events;
    if (!(events & EPOLLERR) || connection->watched != EPOLLOUT || !connection->established)
        return;
    connection->broken = true;
    send_bare(connections, connection, TH_ACK, 1);
}

static void on_turn(void *data)
{
    Connections *connections = data;
    struct epoll_event events[SOCKETS_PER_TURN];
    int count = epoll_wait(connections->sockets.fd, events, SOCKETS_PER_TURN, 0);
    for (int i = 0; i < count; i++)
        note_ready(connections, events[i].data.ptr, events[i].events);
    slirp_pollfds_poll(connections->slirp, false, on_slirp_asks, connections);
    if (g_hash_table_size(connections->by_fd) == 0) {
        stop_slirp(connections);
        return;
    }
    uint32_t timeout = UINT32_MAX;
    slirp_pollfds_fill(connections->slirp, &timeout, on_slirp_wants, connections);
    g_hash_table_foreach(connections->by_fd, update_watched, connections);
    timer_set(&connections->turn, connections->loop, now_ms() + MAX(timeout, 1));
}

/* One turn serves all the frames and sockets that were ready together. */
static void schedule_turn(void *data)
{
    Connections *connections = data;
    if (!connections->turn.place || connections->turn.deadline > 0)
        timer_set(&connections->turn, connections->loop, 0);
}

/* libslirp gives a whole buffer to each segment that comes early, however small, so a guest could
 * tie up gigabytes. It gets one at a time; the guest sends the others again. */
static bool is_surplus(const Connection *connection, const Packet *packet)
{
    return connection->has_gap && !(packet->segment.flags & TH_SYN) &&
           packet_sequence_end(packet) != packet->segment.sequence &&
           is_after(packet->segment.sequence, connection->acknowledged);
}

static void note_gap(Connection *connection, const Packet *packet)
{
    if (!connection->has_gap && packet_sequence_end(packet) != packet->segment.sequence)
        connection->gap_end = packet->segment.sequence;
    else if (!connection->has_gap)
        return;
    connection->has_gap = is_after(connection->gap_end, connection->acknowledged);
}

/* If the peer closed first, libslirp keeps the finished connection for ten seconds, and a quick run
 * of requests would use up the limit. A guest that is done with it answers one more acknowledgement
 * with a reset, which ends the wait. */
static void hasten_close(const Connections *connections, const Connection *connection)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
        (info.tcpi_state == TCP_LAST_ACK || info.tcpi_state == TCP_CLOSE))
        send_bare(connections, connection, TH_ACK, 0);
}

static void give_to_slirp(Connections *connections, Packet *packet)
{
    /* libslirp trusts an urgent pointer past the data, and empties buffers for a SYN's options. */
    if (packet->segment.flags & (TH_SYN | TH_URG))
        packet_rewrite(packet, packet->segment.flags & ~TH_URG);
    connections->input = packet;
    connections->replied = false;
    slirp_input(connections->slirp, packet->frame, (int)packet->frame_size);
    connections->input = NULL;
    schedule_turn(connections);
    Connection *connection = g_hash_table_lookup(connections->by_flow, &packet->flow);
    if (!connection || !connections->replied)
        return;
    note_gap(connection, packet);
    if (packet->segment.flags & TH_FIN)
        hasten_close(connections, connection);
}

static bool may_open(Connections *connections, const Packet *packet)
{
    unsigned held = g_hash_table_size(connections->by_fd);
    return (packet->segment.flags & TH_SYN) && held < CONNECTIONS_MAX &&
           loop_has_room(connections->loop, held) &&
           (connections->slirp || start_slirp(connections));
}

void connections_input(Connections *connections, Packet *packet)
{
    Connection *connection = g_hash_table_lookup(connections->by_flow, &packet->flow);
    if (!connection && !may_open(connections, packet)) {
        tap_refuse(connections->tap, packet);
        return;
    }
    if (connection && connection->broken) {
        tap_refuse(connections->tap, packet);
        packet_rewrite(packet, TH_RST);
    } else if (connection) {
        connection->established |= !(packet->segment.flags & TH_SYN);
        if (is_surplus(connection, packet))
            return;
    }
    give_to_slirp(connections, packet);
}

Connections *connections_new(Loop *loop, const Tap *tap)
{
    Connections *connections = g_new(Connections, 1);
    *connections = (Connections){
        .loop = loop,
        .tap = tap,
        .by_flow = g_hash_table_new(flow_hash, flow_equal),
        .by_fd = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .sockets = {schedule_turn, connections},
        .turn = {on_turn, connections},
    };
    return connections;
}

static void reset_guest(G_GNUC_UNUSED void *fd, void *connection, void *connections)
{
    send_bare(connections, connection, TH_RST | TH_ACK, 0);
}

void connections_free(Connections *connections)
{
    g_hash_table_foreach(connections->by_fd, reset_guest, connections);
    stop_slirp(connections);
    g_hash_table_unref(connections->by_flow);
    g_hash_table_unref(connections->by_fd);
    g_free(connections);
}

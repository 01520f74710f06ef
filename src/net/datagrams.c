#include "net/datagrams.h"

#include <errno.h>
#include <netinet/ip_icmp.h>

#include "wire/fd.h"

enum {
    IDLE_MS = 120 * 1000, /* the least that RFC 4787 allows a NAT */
    DATAGRAMS_PER_TURN = 8,
};

typedef struct {
    Flow flow;
    Datagrams *owner;
    GList node;
    Watch watch;
    int64_t used; /* when the guest last sent */
} Relay;

struct Datagrams {
    Loop *loop;
    const Tap *tap;
    GHashTable *relays; /* by flow */
    GQueue by_use;      /* the one that was idle longest is first */
    Timer expiry;
};

static void relay_free(Relay *relay)
{
    g_hash_table_remove(relay->owner->relays, &relay->flow);
    g_queue_unlink(&relay->owner->by_use, &relay->node);
    watch_stop(&relay->watch);
    g_free(relay);
}

static void report_errno(const Tap *tap, const Flow *flow)
{
    /* A full buffer or a path's small MTU loses one datagram, and is no reason to give up. */
    if (errno != EAGAIN && errno != ENOBUFS && errno != EMSGSIZE)
        tap_send_unreachable(tap, flow,
                             errno == ECONNREFUSED ? ICMP_PORT_UNREACH : ICMP_PKT_FILTERED);
}

static void on_relay_ready(void *data)
{
    Relay *relay = data;
    const Tap *tap = relay->owner->tap;
    uint8_t datagram[TAP_UDP_MAX];
    for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
        ssize_t size = recv(relay->watch.fd, datagram, sizeof datagram, 0);
        if (size < 0) {
            report_errno(tap, &relay->flow);
            return;
        }
        if (relay->flow.protocol == IPPROTO_UDP)
            tap_send_udp(tap, &relay->flow, datagram, size);
        else
            tap_send_pong(tap, &relay->flow, datagram, size);
    }
}

static void on_expiry(void *data)
{
    Datagrams *datagrams = data;
    for (Relay *oldest; (oldest = g_queue_peek_head(&datagrams->by_use)); relay_free(oldest)) {
        if (oldest->used + IDLE_MS > now_ms()) {
            timer_set(&datagrams->expiry, datagrams->loop, oldest->used + IDLE_MS);
            return;
        }
    }
}

static bool make_room(Datagrams *datagrams)
{
    unsigned held = datagrams->by_use.length;
    if (held < DATAGRAM_FLOWS_MAX && loop_has_room(datagrams->loop, held))
        return true;
    if (held == 0)
        return fail_with(EMFILE);
    relay_free(g_queue_peek_head(&datagrams->by_use));
    return true;
}

/* NULL with errno set on failure. A ping fails unless the host's ping_group_range lets us in. */
static Relay *relay_new(Datagrams *datagrams, const Flow *flow)
{
    if (!make_room(datagrams))
        return NULL;
    struct sockaddr_in peer = {AF_INET, htons(flow->port), {htonl(flow_host_address(flow))}};
    auto_fd fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, flow->protocol);
    if (fd < 0 || connect(fd, (struct sockaddr *)&peer, sizeof peer) < 0)
        return NULL;
    g_autofree Relay *relay = g_new(Relay, 1);
    *relay = (Relay){*flow, datagrams, {relay}, {on_relay_ready, relay}};
    if (!watch_start(&relay->watch, datagrams->loop, fd_steal(&fd), EPOLLIN))
        return NULL;
    g_hash_table_insert(datagrams->relays, &relay->flow, relay);
    g_queue_push_tail_link(&datagrams->by_use, &relay->node);
    if (!datagrams->expiry.place)
        timer_set(&datagrams->expiry, datagrams->loop, now_ms() + IDLE_MS);
    return g_steal_pointer(&relay);
}

Datagrams *datagrams_new(Loop *loop, const Tap *tap)
{
    Datagrams *datagrams = g_new(Datagrams, 1);
    *datagrams = (Datagrams){loop, tap, g_hash_table_new(flow_hash, flow_equal),
                             .expiry = {on_expiry, datagrams}};
    return datagrams;
}

void datagrams_free(Datagrams *datagrams)
{
    while (datagrams->by_use.head)
        relay_free(datagrams->by_use.head->data);
    timer_stop(&datagrams->expiry);
    g_hash_table_unref(datagrams->relays);
    g_free(datagrams);
}

void datagrams_input(Datagrams *datagrams, const Packet *packet)
{
    Relay *relay = g_hash_table_lookup(datagrams->relays, &packet->flow)
                       ?: relay_new(datagrams, &packet->flow);
    if (!relay || send(relay->watch.fd, packet->payload, packet->size, 0) < 0)
        report_errno(datagrams->tap, &packet->flow);
    if (!relay)
        return;
    relay->used = now_ms();
    g_queue_unlink(&datagrams->by_use, &relay->node);
    g_queue_push_tail_link(&datagrams->by_use, &relay->node);
}

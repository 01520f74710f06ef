#include "net/link.h"

#include <errno.h>
#include <unistd.h>

#include "net/connections.h"
#include "net/datagrams.h"
#include "net/nameserver.h"
#include "wire/fd.h"

enum {
    FRAMES_PER_TURN = 32
};

struct Link {
    char *id;
    Tap tap;
    Watch watch;
    Filter *filter;
    Nameserver *nameserver;
    Connections *connections;
    Datagrams *datagrams;
    LinkLostHandler *lost;
    void *data;
};

static void dispatch(Link *link, Packet *packet)
{
    const Flow *flow = &packet->flow;
    bool tcp = flow->protocol == IPPROTO_TCP;
    bool ours = flow->address == LINK_GATEWAY || flow->address == LINK_DNS;
    /* A connection is judged when it opens, and every datagram by itself. */
    bool judged = !tcp || (packet->segment.flags & TH_SYN);
    if (flow->protocol == 0) /* every address is claimed, so that a denied one fails at once */
        tap_answer_arp(&link->tap, packet);
    else if (flow->protocol == IPPROTO_ICMP && ours)
        tap_send_pong(&link->tap, flow, packet->payload, packet->size);
    else if (flow->address == LINK_DNS)
        nameserver_input(link->nameserver, packet);
    else if (judged && !filter_admits(link->filter, flow))
        tap_refuse(&link->tap, packet);
    else if (tcp)
        connections_input(link->connections, packet);
    else
        datagrams_input(link->datagrams, packet);
}

static void on_tap_ready(void *data)
{
    Link *link = data;
    uint8_t frame[FRAME_MAX];
    for (int i = 0; i < FRAMES_PER_TURN; i++) {
        ssize_t size = read(link->tap.fd, frame, sizeof frame);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size <= 0) {
            link->lost(link->data, link);
            return;
        }
        Packet packet;
        if (!packet_parse(frame, size, &packet))
            continue;
        memcpy(link->tap.guest_mac, frame + offsetof(struct ether_header, ether_shost), ETH_ALEN);
        dispatch(link, &packet);
    }
}

Link *link_new(Loop *loop, const NetLink *request, int tap, int routes, LinkLostHandler *lost,
               void *data)
{
    g_autofree Link *link = g_new(Link, 1);
    *link = (Link){.tap = {tap}, .watch = {on_tap_ready, link}, .lost = lost, .data = data};
    auto_fd fd = tap;
    if (!fd_set_nonblocking(fd) || !watch_start(&link->watch, loop, fd_steal(&fd), EPOLLIN))
        return NULL;
    link->id = g_strdup(request->id);
    link->filter = filter_new(request, routes);
    link->nameserver = nameserver_new(loop, &link->tap, link->filter, request->resolvers);
    link->connections = connections_new(loop, &link->tap);
    link->datagrams = datagrams_new(loop, &link->tap);
    return g_steal_pointer(&link);
}

void link_free(Link *link)
{
    datagrams_free(link->datagrams);
    connections_free(link->connections);
    nameserver_free(link->nameserver);
    filter_free(link->filter);
    watch_stop(&link->watch);
    g_free(link->id);
    g_free(link);
}

const char *link_id(const Link *link)
{
    return link->id;
}

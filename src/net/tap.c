#include "net/tap.h"

#include <netinet/if_ether.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/uio.h>

#include "wire/fd.h"

/* A constant, because a guest's ARP cache outlives this process. */
static const uint8_t our_mac[ETH_ALEN] = {0x02, 0x48, 0x0a, 0x00, 0x02, 0x02};

typedef struct iovec Part;

static void send_frame(const Tap *tap, uint16_t type, Part network, Part transport, Part payload)
{
    struct ether_header ethernet = {.ether_type = htons(type)};
    memcpy(ethernet.ether_dhost, tap->guest_mac, ETH_ALEN);
    memcpy(ethernet.ether_shost, our_mac, ETH_ALEN);
    Part parts[] = {{&ethernet, sizeof ethernet}, network, transport, payload};
    /* A guest may take its link down, and the reader learns of a tap that is gone. */
    (void)!writev(tap->fd, parts, COUNT(parts));
}

static struct iphdr ip_header(uint32_t from, uint32_t to, uint8_t protocol, size_t payload_size)
{
    struct iphdr ip = {
        .version = IPVERSION,
        .ihl = sizeof ip / 4,
        .tot_len = htons(sizeof ip + payload_size),
        .ttl = IPDEFTTL,
        .protocol = protocol,
        .saddr = htonl(from),
        .daddr = htonl(to),
    };
    ip.check = checksum_finish(checksum_add(0, &ip, sizeof ip));
    return ip;
}

/* `checksum` is the field in `header` that is yet to be filled. */
static void send_transport(const Tap *tap, const Flow *flow, Part header, uint16_t *checksum,
                           const void *data, size_t size)
{
    size_t total = header.iov_len + size;
    uint64_t sum = flow->protocol == IPPROTO_ICMP ? 0 : checksum_pseudo_header(flow, total);
    sum = checksum_add(sum, header.iov_base, header.iov_len);
    *checksum = checksum_finish(checksum_add(sum, data, size));
    struct iphdr ip = ip_header(flow->address, LINK_GUEST, flow->protocol, total);
    send_frame(tap, ETHERTYPE_IP, (Part){&ip, sizeof ip}, header, (Part){(void *)data, size});
}

void tap_send_ip(const Tap *tap, const void *packet, size_t size)
{
    send_frame(tap, ETHERTYPE_IP, (Part){(void *)packet, size}, (Part){0}, (Part){0});
}

void tap_send_tcp(const Tap *tap, const Flow *flow, Segment segment, const void *data, size_t size)
{
    struct tcphdr tcp = {
        .th_sport = htons(flow->port),
        .th_dport = htons(flow->guest_port),
        .th_seq = htonl(segment.sequence),
        .th_ack = htonl(segment.acknowledged),
        .th_off = sizeof tcp / 4,
        .th_flags = segment.flags,
        .th_win = htons(segment.window),
    };
    send_transport(tap, flow, (Part){&tcp, sizeof tcp}, &tcp.th_sum, data, size);
}

void tap_send_udp(const Tap *tap, const Flow *flow, const void *data, size_t size)
{
    struct udphdr udp = {
        .uh_sport = htons(flow->port),
        .uh_dport = htons(flow->guest_port),
        .uh_ulen = htons(sizeof udp + size),
    };
    if (size <= TAP_UDP_MAX)
        send_transport(tap, flow, (Part){&udp, sizeof udp}, &udp.uh_sum, data, size);
}

void tap_send_pong(const Tap *tap, const Flow *flow, const uint8_t *echo, size_t size)
{
    struct icmphdr icmp;
    if (size < sizeof icmp)
        return;
    memcpy(&icmp, echo, sizeof icmp);
    icmp = (struct icmphdr){ICMP_ECHOREPLY,
                            .un.echo = {htons(flow->guest_port), icmp.un.echo.sequence}};
    send_transport(tap, flow, (Part){&icmp, sizeof icmp}, &icmp.checksum, echo + sizeof icmp,
                   size - sizeof icmp);
}

void tap_send_unreachable(const Tap *tap, const Flow *flow, uint8_t code)
{
    /* The guest finds the socket by the headers that the message quotes. */
    struct {
        struct iphdr ip;
        union {
            struct udphdr udp;
            struct icmphdr ping;
        };
    } quote = {ip_header(LINK_GUEST, flow->address, flow->protocol, sizeof quote.udp)};
    if (flow->protocol == IPPROTO_UDP)
        quote.udp = (struct udphdr){.uh_sport = htons(flow->guest_port),
                                    .uh_dport = htons(flow->port),
                                    .uh_ulen = htons(sizeof quote.udp)};
    else
        quote.ping = (struct icmphdr){ICMP_ECHO, .un.echo.id = htons(flow->guest_port)};
    struct icmphdr icmp = {ICMP_DEST_UNREACH, code};
    Flow gateway = {.address = LINK_GATEWAY, .protocol = IPPROTO_ICMP};
    send_transport(tap, &gateway, (Part){&icmp, sizeof icmp}, &icmp.checksum, &quote, sizeof quote);
}

void tap_answer_arp(const Tap *tap, const Packet *request)
{
    struct ether_arp asked;
    memcpy(&asked, request->payload, sizeof asked);
    struct ether_arp answer = {asked.ea_hdr};
    answer.arp_op = htons(ARPOP_REPLY);
    memcpy(answer.arp_sha, our_mac, ETH_ALEN);
    memcpy(answer.arp_spa, asked.arp_tpa, sizeof answer.arp_spa);
    memcpy(answer.arp_tha, asked.arp_sha, ETH_ALEN);
    memcpy(answer.arp_tpa, asked.arp_spa, sizeof answer.arp_tpa);
    send_frame(tap, ETHERTYPE_ARP, (Part){&answer, sizeof answer}, (Part){0}, (Part){0});
}

void tap_refuse(const Tap *tap, const Packet *packet)
{
    Segment reset = {.acknowledged = packet_sequence_end(packet), .flags = TH_RST | TH_ACK};
    if (packet->segment.flags & TH_ACK)
        reset = (Segment){.sequence = packet->segment.acknowledged, .flags = TH_RST};
    if (packet->flow.protocol != IPPROTO_TCP)
        tap_send_unreachable(tap, &packet->flow, ICMP_PKT_FILTERED);
    else if (!(packet->segment.flags & TH_RST))
        tap_send_tcp(tap, &packet->flow, reset, NULL, 0);
}

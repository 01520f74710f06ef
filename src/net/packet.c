#include "net/packet.h"

#include <netinet/if_ether.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <string.h>

enum {
    TRANSPORT_OFFSET = ETH_HLEN + sizeof(struct iphdr)
};

/* Copies out the header at the start of the payload, since a frame is not aligned for it. */
static bool peek(const Packet *packet, void *header, size_t size)
{
    if (packet->size < size)
        return false;
    memcpy(header, packet->payload, size);
    return true;
}

static void skip(Packet *packet, size_t size)
{
    packet->payload += size;
    packet->size -= size;
}

static bool parse_arp(Packet *packet)
{
    struct ether_arp arp;
    if (!peek(packet, &arp, sizeof arp))
        return false;
    packet->flow.address = ADDRESS(arp.arp_tpa[0], arp.arp_tpa[1], arp.arp_tpa[2], arp.arp_tpa[3]);
    return ntohs(arp.arp_op) == ARPOP_REQUEST && ntohs(arp.arp_pro) == ETHERTYPE_IP &&
           packet->flow.address != LINK_GUEST;
}

static bool parse_tcp(Packet *packet)
{
    struct tcphdr tcp;
    if (!peek(packet, &tcp, sizeof tcp) || tcp.th_off * 4U < sizeof tcp ||
        tcp.th_off * 4U > packet->size)
        return false;
    packet->flow.guest_port = ntohs(tcp.th_sport);
    packet->flow.port = ntohs(tcp.th_dport);
    packet->segment =
        (Segment){ntohl(tcp.th_seq), ntohl(tcp.th_ack), ntohs(tcp.th_win), tcp.th_flags};
    skip(packet, tcp.th_off * 4U);
    return true;
}

static bool parse_udp(Packet *packet)
{
    struct udphdr udp;
    if (!peek(packet, &udp, sizeof udp) || ntohs(udp.uh_ulen) != packet->size)
        return false;
    packet->flow.guest_port = ntohs(udp.uh_sport);
    packet->flow.port = ntohs(udp.uh_dport);
    skip(packet, sizeof udp);
    return true;
}

static bool parse_ping(Packet *packet)
{
    struct icmphdr icmp;
    if (!peek(packet, &icmp, sizeof icmp))
        return false;
    packet->flow.guest_port = ntohs(icmp.un.echo.id);
    return icmp.type == ICMP_ECHO && icmp.code == 0;
}

static bool parse_ip(Packet *packet)
{
    struct iphdr ip;
    if (!peek(packet, &ip, sizeof ip) || ip.version != IPVERSION || ip.ihl * 4U != sizeof ip ||
        ntohs(ip.tot_len) < sizeof ip || ntohs(ip.tot_len) > packet->size ||
        (ntohs(ip.frag_off) & ~IP_DF) != 0 || ntohl(ip.saddr) != LINK_GUEST)
        return false;
    packet->flow = (Flow){.address = ntohl(ip.daddr), .protocol = ip.protocol};
    packet->size = ntohs(ip.tot_len);
    packet->frame_size = ETH_HLEN + packet->size;
    skip(packet, sizeof ip);
    return (ip.protocol == IPPROTO_TCP && parse_tcp(packet)) ||
           (ip.protocol == IPPROTO_UDP && parse_udp(packet)) ||
           (ip.protocol == IPPROTO_ICMP && parse_ping(packet));
}

bool packet_parse(uint8_t *frame, size_t size, Packet *packet)
{
    *packet = (Packet){.frame_size = size, .size = size};
    packet->frame = packet->payload = frame;
    struct ether_header ethernet;
    if (!peek(packet, &ethernet, sizeof ethernet))
        return false;
    skip(packet, sizeof ethernet);
    return (ntohs(ethernet.ether_type) == ETHERTYPE_IP && parse_ip(packet)) ||
           (ntohs(ethernet.ether_type) == ETHERTYPE_ARP && parse_arp(packet));
}

void packet_rewrite(Packet *packet, uint8_t flags)
{
    uint8_t *header = packet->frame + TRANSPORT_OFFSET;
    uint8_t *options = header + sizeof(struct tcphdr);
    uint8_t *checksum = header + offsetof(struct tcphdr, th_sum);
    memset(options, TCPOPT_NOP, packet->payload - options);
    header[offsetof(struct tcphdr, th_flags)] = packet->segment.flags = flags;
    memset(checksum, 0, sizeof(uint16_t));
    size_t size = packet->frame_size - TRANSPORT_OFFSET;
    uint16_t sum =
        checksum_finish(checksum_add(checksum_pseudo_header(&packet->flow, size), header, size));
    memcpy(checksum, &sum, sizeof sum);
}

uint32_t packet_sequence_end(const Packet *packet)
{
    uint8_t flags = packet->segment.flags;
    return packet->segment.sequence + packet->size + !!(flags & TH_SYN) + !!(flags & TH_FIN);
}

unsigned flow_hash(const void *flow)
{
    const Flow *key = flow;
    return key->address * 31 + ((unsigned)key->port << 16 | key->guest_port);
}

int flow_equal(const void *a, const void *b)
{
    const Flow *first = a;
    const Flow *second = b;
    return first->address == second->address && first->port == second->port &&
           first->guest_port == second->guest_port && first->protocol == second->protocol;
}

uint32_t flow_host_address(const Flow *flow)
{
    return flow->address == LINK_GATEWAY ? INADDR_LOOPBACK : flow->address;
}

uint64_t checksum_add(uint64_t sum, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    for (size_t i = 0; i + 1 < size; i += 2)
        sum += bytes[i] << 8 | bytes[i + 1];
    return size % 2 ? sum + (bytes[size - 1] << 8) : sum;
}

uint64_t checksum_pseudo_header(const Flow *flow, size_t size)
{
    return (uint64_t)flow->address + LINK_GUEST + flow->protocol + size;
}

uint16_t checksum_finish(uint64_t sum)
{
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return htons(~sum & UINT16_MAX);
}

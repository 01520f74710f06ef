/* Reads the Ethernet frames that a guest sends. Numbers are in the host's byte order. */
#pragma once

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stddef.h>

#include "net/address.h"

/* The addresses of net/control.h, as numbers. */
enum {
    LINK_NETWORK = ADDRESS(10, 0, 2, 0),
    LINK_GATEWAY = ADDRESS(10, 0, 2, 2),
    LINK_DNS = ADDRESS(10, 0, 2, 3),
    LINK_GUEST = ADDRESS(10, 0, 2, 15),
    LINK_BITS = 24,
};

enum {
    FRAME_MAX = ETH_HLEN + IP_MAXPACKET
};

/* One conversation between the guest and a peer. */
typedef struct {
    uint32_t address;
    uint16_t port;       /* 0 for a ping */
    uint16_t guest_port; /* or the ping's identifier */
    uint8_t protocol;    /* IPPROTO_TCP, IPPROTO_UDP or IPPROTO_ICMP; 0 for an ARP request */
} Flow;

typedef struct {
    uint32_t sequence, acknowledged;
    uint16_t window;
    uint8_t flags;
} Segment;

typedef struct {
    Flow flow;
    Segment segment; /* for TCP */
    uint8_t *frame;
    size_t frame_size;
    uint8_t *payload; /* for a ping, with its ICMP header */
    size_t size;
} Packet;

/* Accepts an ARP request, or an IPv4 packet from LINK_GUEST that is TCP, UDP or a ping. Fragments
 * and IP options are not accepted: they can hide where a packet goes. `packet` borrows `frame`. */
bool packet_parse(uint8_t *frame, size_t size, Packet *packet);

/* Gives a TCP segment other flags, and blanks its options. */
void packet_rewrite(Packet *packet, uint8_t flags);

/* The sequence number that follows a TCP segment. */
uint32_t packet_sequence_end(const Packet *packet);

/* For a GHashTable whose keys point at flows. */
unsigned flow_hash(const void *flow);
int flow_equal(const void *a, const void *b);

/* Where the host finds the peer: the gateway stands for the host's loopback. */
uint32_t flow_host_address(const Flow *flow);

/* The Internet checksum: add up the parts, of which only the last may be odd in size, and finish.
 * The result is in the network's byte order. */
uint64_t checksum_add(uint64_t sum, const void *data, size_t size);
uint64_t checksum_pseudo_header(const Flow *flow, size_t size);
uint16_t checksum_finish(uint64_t sum);

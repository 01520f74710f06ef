/* Writes frames to a guest. A tap never blocks: what the guest has no room for is lost. */
#pragma once

#include "net/packet.h"

typedef struct {
    int fd;
    uint8_t guest_mac[ETH_ALEN];
} Tap;

enum {
    TAP_UDP_MAX = IP_MAXPACKET - 28, /* less the IP and UDP headers */
};

/* Sends a whole IPv4 packet. */
void tap_send_ip(const Tap *tap, const void *packet, size_t size);

/* These come from the flow's peer. */
void tap_send_tcp(const Tap *tap, const Flow *flow, Segment segment, const void *data, size_t size);
void tap_send_udp(const Tap *tap, const Flow *flow, const void *data, size_t size);

/* Answers a ping with the sequence number and data of the ICMP message `echo`. */
void tap_send_pong(const Tap *tap, const Flow *flow, const uint8_t *echo, size_t size);

/* Tells the sender of a UDP datagram or a ping that it went nowhere. `code` is ICMP's. */
void tap_send_unreachable(const Tap *tap, const Flow *flow, uint8_t code);

/* Claims the address that an ARP request asks for. */
void tap_answer_arp(const Tap *tap, const Packet *request);

/* Makes the sender of `packet` fail at once: a reset for TCP, and "filtered" for the rest. */
void tap_refuse(const Tap *tap, const Packet *packet);

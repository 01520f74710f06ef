/* How hutchd directs hutch-net, the one process that carries every sandbox's packets.
 *
 * hutch-net takes no arguments. It finds a SOCK_SEQPACKET socket on NET_CONTROL_FD, and exits when
 * that hangs up. Neither request has an answer: a guest's packets wait in its tap meanwhile. */
#pragma once

#include "net/policy.h"

/* Every sandbox sees the same addresses, each on a link of its own. */
#define NET_GUEST_ADDRESS "10.0.2.15"
#define NET_NETMASK "255.255.255.0"
#define NET_GATEWAY_ADDRESS "10.0.2.2"
#define NET_DNS_ADDRESS "10.0.2.3"

enum {
    NET_CONTROL_FD = 3,
    NET_MTU = 65520,
};

/* The frame types on the control socket. */
typedef enum {
    NET_ATTACH = 1, /* id, mode, allowed_hosts, allow_cidrs, proxies, resolvers; and the tap */
    NET_DETACH,     /* id */
} NetRequest;

typedef struct {
    const char *id; /* attaching an id again replaces its link */
    const NetworkPolicy *policy;
    /* "ADDRESS:PORT" of each host proxy, open to TCP in the `internet` mode wherever it is. The
     * guest reaches one on the host's 127.0.0.1 at NET_GATEWAY_ADDRESS. */
    char *const *proxies;
    char *const *resolvers; /* the host's name servers as in resolv.conf; the first three count */
} NetLink;

/* Hands over a copy of `tap` (IFF_TAP | IFF_NO_PI). These two fail with errno set. */
bool net_attach(int control, const NetLink *link, int tap);

/* Ends the link's connections and closes its tap. An unknown id is ignored. */
bool net_detach(int control, const char *id);

/* What a sandbox may reach. */
#pragma once

#include "base/fields.h"

enum {
    NETWORK_HOSTS_MAX = 256,
    NETWORK_CIDRS_MAX = 256,
    NETWORK_NAME_MAX = 253,
};

typedef enum {
    NETWORK_UNSET,
    NETWORK_INTERNET,  /* public addresses */
    NETWORK_OFFLINE,   /* no packet and no look-up */
    NETWORK_ALLOWLIST, /* the addresses that `allowed_hosts` resolved to; none if it is empty */
} NetworkMode;

typedef struct {
    NetworkMode mode;
    char **allowed_hosts; /* "example.org", "*.example.org" or an IPv4 address; in lower case */
    char **allow_cidrs;   /* IPv4 ranges that are open as well, even private ones */
} NetworkPolicy;

void network_policy_clear(NetworkPolicy *policy);
NetworkPolicy network_policy_copy(const NetworkPolicy *policy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NetworkPolicy, network_policy_clear)

/* A NetworkPolicy from "internet", "offline", "HOST,HOST", a list of hosts, or a table with `mode`,
 * `allowed_hosts` and `allow_cidrs`. Hosts and ranges are checked and stored in one spelling. */
FieldReader read_network_policy;

/* The table form. */
json_t *network_policy_to_json(const NetworkPolicy *policy);

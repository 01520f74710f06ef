/* TCP sockets for a server, in IPv4 and IPv6. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Does not block. "::" takes IPv4 too. A port that is taken is ERROR_CONFLICT. */
int tcp_listen(const char *host, uint16_t port, GError **error);

/* "192.0.2.1:80" or "[2001:db8::1]:80"; NULL if the socket has no such address. */
char *tcp_address(int socket);
char *tcp_peer(int socket);

/* Whether only this machine can reach the socket. */
bool tcp_is_loopback(int socket);

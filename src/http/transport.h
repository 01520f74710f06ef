/* A connection's bytes, past libmicrohttpd: plain, or through TLS. For one thread at a time. */
#pragma once

#include <gnutls/gnutls.h>
#include <sys/types.h>

typedef struct {
    int fd;               /* the socket, to poll and to shut down */
    gnutls_session_t tls; /* or NULL */
} Transport;

/* As recv(2) on a socket that does not block. `size` must hold a TLS record, 16 KiB, since poll()
 * cannot see the rest of one. */
ssize_t transport_receive(Transport transport, void *data, size_t size);

/* As send(2). After EAGAIN, the next call must start with the same bytes. */
ssize_t transport_send(Transport transport, const void *data, size_t size);

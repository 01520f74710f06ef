#include "http/transport.h"

#include <errno.h>
#include <sys/socket.h>

static ssize_t with_errno(ssize_t result)
{
    if (result >= 0)
        return result;
    errno = gnutls_error_is_fatal((int)result) ? ECONNRESET : EAGAIN;
    return -1;
}

ssize_t transport_receive(Transport transport, void *data, size_t size)
{
    return transport.tls ? with_errno(gnutls_record_recv(transport.tls, data, size))
                         : recv(transport.fd, data, size, 0);
}

ssize_t transport_send(Transport transport, const void *data, size_t size)
{
    return transport.tls ? with_errno(gnutls_record_send(transport.tls, data, size))
                         : send(transport.fd, data, size, MSG_NOSIGNAL);
}

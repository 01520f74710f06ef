#include "guest/port.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "wire/fd.h"
#include "wire/protocol.h"
#include "wire/relay.h"

static int dial(const void *address, socklen_t size)
{
    auto_fd fd =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, address, size) < 0 || !fd_set_nonblocking(fd))
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd_steal(&fd);
}

/* A server that binds "localhost" may listen on ::1 alone. */
static int dial_loopback(uint16_t port)
{
    struct sockaddr_in v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = dial(&v4, sizeof v4);
    int number = errno;
    if (fd < 0 && (fd = dial(&v6, sizeof v6)) < 0)
        errno = number;
    return fd;
}

void serve_port(Channel *channel, const Frame *frame)
{
    ProcessRequest request;
    if (!record_get(frame->payload, process_request_members, &request))
        return;
    auto_fd server = dial_loopback((uint16_t)request.first);
    if (server < 0) {
        auto_buffer failure = {0};
        put_failure(&failure, errno, "cannot connect to port %u in the sandbox: %s", request.first,
                    strerror(errno));
        channel_send(channel, &failure);
    } else if (channel_send_frame(channel, MESSAGE_OK, NULL, 0)) {
        relay(channel->fd, server, channel_unread(channel));
    }
}

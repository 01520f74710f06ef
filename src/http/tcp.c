#include "http/tcp.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "wire/fd.h"

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

/* Connections inherit these. The probes end what a client began, two minutes after it vanished. */
static const struct {
    int level, name, value;
} socket_options[] = {
    {SOL_SOCKET, SO_REUSEADDR, true}, {IPPROTO_IPV6, IPV6_V6ONLY, false},
    {IPPROTO_TCP, TCP_NODELAY, true}, {SOL_SOCKET, SO_KEEPALIVE, true},
    {IPPROTO_TCP, TCP_KEEPIDLE, 60},  {IPPROTO_TCP, TCP_KEEPINTVL, 10},
    {IPPROTO_TCP, TCP_KEEPCNT, 6},
};

int tcp_listen(const char *host, uint16_t port, GError **error)
{
    g_autofree char *service = g_strdup_printf("%u", port);
    g_autoptr(AddressList) found = NULL;
    int problem = getaddrinfo(host, service, &(AddressList){.ai_socktype = SOCK_STREAM}, &found);
    if (problem) {
        error_set(error, ERROR_INVALID, "cannot listen on %s: %s", host, gai_strerror(problem));
        return -1;
    }
    auto_fd fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    for (size_t i = 0; fd >= 0 && i < G_N_ELEMENTS(socket_options); i++)
        setsockopt(fd, socket_options[i].level, socket_options[i].name, &socket_options[i].value,
                   sizeof(int));
    if (fd >= 0 && bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd_steal(&fd);
    error_set(error, errno == EADDRINUSE ? ERROR_CONFLICT : ERROR_INVALID,
              "cannot listen on port %u of %s: %s", port, host, g_strerror(errno));
    return -1;
}

static char *describe(int socket, bool of_peer)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if ((of_peer ? getpeername(socket, address, &size) : getsockname(socket, address, &size)) < 0 ||
        getnameinfo(address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return NULL;
    const char *plain = strchr(host, '.') && strchr(host, ':') ? strrchr(host, ':') + 1 : host;
    return g_strdup_printf(strchr(plain, ':') ? "[%s]:%s" : "%s:%s", plain, port);
}

char *tcp_address(int socket)
{
    return describe(socket, false);
}

char *tcp_peer(int socket)
{
    return describe(socket, true);
}

bool tcp_is_loopback(int socket)
{
    g_autofree char *address = tcp_address(socket);
    return address && (g_str_has_prefix(address, "127.") || g_str_has_prefix(address, "[::1]"));
}

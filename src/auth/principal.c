#include "auth/principal.h"

#include <sys/socket.h>
#include <unistd.h>

bool principal_of_socket(int socket, Principal *principal, GError **error)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return fail_errno(error, "cannot tell who is calling");
    principal->pid = peer.pid;
    return peer.uid == 0 || peer.uid == geteuid() ||
           fail(error, ERROR_FORBIDDEN, "this hutchd serves user %u, not user %u", geteuid(),
                peer.uid);
}

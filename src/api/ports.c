/* A TCP port of a sandbox, over a WebSocket. */

#include <errno.h>
#include <sys/socket.h>

#include "api/handlers.h"
#include "http/websocket.h"
#include "sandbox/conversation.h"

enum {
    PATIENCE_MS = 10000,
    PIECE_SIZE = 64 << 10,
};

static void send_piece(WebSocket *socket, const uint8_t *data, size_t size)
{
    if (size)
        websocket_send_bytes(socket, data[0], data + 1, size - 1);
}

/* These two return the bytes that they moved, or -1 once the connection is over. */
static ssize_t move_out(WebSocket *socket, int guest)
{
    uint8_t piece[PIECE_SIZE];
    ssize_t got = recv(guest, piece, sizeof piece, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN ? 0 : -1;
    send_piece(socket, piece, (size_t)got);
    return got;
}

static ssize_t move_in(WebSocket *socket, int guest, Reader *pending)
{
    Message message = {0};
    if (!pending->left && !websocket_receive(socket, &message, NULL))
        return -1;
    if (message.data && !(pending->data = g_bytes_get_data(message.data, &pending->left)))
        return 1; /* it is empty, but another may be behind it */
    ssize_t put = pending->left ? send(guest, pending->data, pending->left, MSG_NOSIGNAL) : 0;
    if (put <= 0)
        return put < 0 && errno != EAGAIN ? -1 : 0;
    pending->data += put;
    pending->left -= (size_t)put;
    return put;
}

static void carry(WebSocket *socket, void *subject)
{
    const Channel *channel = &((Conversation *)subject)->channel;
    Reader early = channel_unread(channel);
    Reader pending = {0};
    send_piece(socket, early.data, early.left);
    while (websocket_flush(socket, NULL)) {
        bool has_room = !websocket_is_congested(socket);
        ssize_t in = move_in(socket, channel->fd, &pending);
        ssize_t out = has_room ? move_out(socket, channel->fd) : 0;
        if (in < 0 || out < 0)
            return;
        short wanted = (short)((has_room ? POLLIN : 0) | (pending.left ? POLLOUT : 0));
        struct pollfd waits[] = {websocket_interest(socket, !pending.left),
                                 {wanted ? channel->fd : -1, wanted}};
        if (!in && !out && poll(waits, 2, -1) > 0 && pending.left &&
            (waits[0].revents & (POLLRDHUP | POLLHUP)))
            return;
    }
}

bool get_port(Request *request, GError **error)
{
    const char *text = request_segment(request, 1);
    guint64 port = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &port, NULL))
        return fail(error, ERROR_INVALID, "\"%s\" is not a port", text);
    g_autoptr(Sandbox) sandbox = requested_sandbox(request, error);
    if (!sandbox)
        return false;
    g_autoptr(Conversation) guest = conversation_open(
        sandbox, REQUEST_CONNECT, process_request_members, &(ProcessRequest){.first = port},
        wait_at_most(request_wait(request), PATIENCE_MS), error);
    if (!guest || !conversation_expect(guest, MESSAGE_OK, NULL, error))
        return fail_prefix(error, "port %s: ", text);
    return respond_websocket(request, carry, g_steal_pointer(&guest),
                             (GDestroyNotify)conversation_free, error);
}

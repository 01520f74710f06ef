#include "http/websocket.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "http/internal.h"
#include "wire/channel.h"
#include "wire/fd.h"
#include "wire/websocket.h"

#define HANDSHAKE_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    CLOSED_NORMALLY = 1000,
    CLOSED_FOR_PROTOCOL = 1002,
    CLOSED_FOR_ENCODING = 1007,
    CLOSED_FOR_SIZE = 1009,
};

typedef struct {
    WebSocketSession *session;
    void *subject;
    GDestroyNotify release;
} Upgrade;

struct WebSocket {
    Carrier carrier;
    bool is_client;
    bool is_bare; /* what is sent goes to `carrier.fd` as it is: no TLS, and no mask */
    int64_t last_heard;
    MessageReader reader;
    GBytes *current; /* the last message, borrowed from `reader` */
    GError *ending;  /* why no more will come */
    Buffer outgoing;
    size_t flushed; /* of `outgoing` */
    uint16_t closing_code;
};

/* A client masks its frames, so that no command's output can pass for HTTP at a proxy. */
static void end_frame(WebSocket *socket, size_t size)
{
    uint32_t mask;
    if (socket->is_client && getrandom(&mask, sizeof mask, 0) == sizeof mask)
        message_mask(&socket->outgoing, size, mask);
}

static void put_frame(WebSocket *socket, Opcode opcode, const void *data, size_t size)
{
    message_begin(&socket->outgoing, opcode, size, socket->is_client);
    buffer_put(&socket->outgoing, data, size);
    end_frame(socket, size);
}

static bool fail_gone(const WebSocket *socket, GError **error)
{
    return fail(error, ERROR_CANCELLED, "the %s has gone", socket->is_client ? "server" : "client");
}

static bool fail_framing(WebSocket *socket, GError **error)
{
    socket->closing_code = errno == EMSGSIZE ? CLOSED_FOR_SIZE : CLOSED_FOR_PROTOCOL;
    if (socket->closing_code == CLOSED_FOR_PROTOCOL)
        return fail(error, ERROR_INVALID, "a WebSocket frame breaks the rules of RFC 6455");
    g_autofree char *limit = format_size(socket->reader.limit);
    return fail(error, ERROR_TOO_LARGE, "a message takes at most %s; send more in parts", limit);
}

/* To GLib a NUL is no UTF-8, and to a WebSocket it is. */
static bool is_utf8(const char *text, size_t size)
{
    const char *end = text + size;
    while (!g_utf8_validate_len(text, (size_t)(end - text), &text))
        if (*text++)
            return false;
    return true;
}

/* Leaves `message` as it is for a control frame. */
static bool accept_message(WebSocket *socket, RawMessage raw, Message *message, GError **error)
{
    if (raw.opcode == OPCODE_CLOSE)
        return fail_gone(socket, error);
    if (raw.opcode == OPCODE_TEXT && !is_utf8((const char *)raw.data, raw.size)) {
        socket->closing_code = CLOSED_FOR_ENCODING;
        return fail(error, ERROR_INVALID, "a text message is not UTF-8");
    }
    if (raw.opcode == OPCODE_PING && websocket_backlog(socket) < socket->reader.limit)
        put_frame(socket, OPCODE_PONG, raw.data, raw.size);
    if (raw.opcode == OPCODE_TEXT || raw.opcode == OPCODE_BINARY) {
        socket->current = g_bytes_new_static(raw.data, raw.size);
        *message = (Message){raw.opcode == OPCODE_TEXT, socket->current};
    }
    return true;
}

/* Fails with EAGAIN if nothing has come. */
static bool receive_some(WebSocket *socket)
{
    size_t size = message_reader_appetite(&socket->reader);
    uint8_t *place = buffer_reserve(&socket->reader.input, size);
    ssize_t got = place ? socket->carrier.receive(socket->carrier.context, place, size) : 0;
    if (got <= 0)
        return got == 0 ? fail_with(ECONNRESET) : false;
    socket->reader.input.length += (size_t)got;
    socket->last_heard = now_ms();
    return true;
}

/* Reading stops at a whole message, which is what slows the peer. */
static bool receive_message(WebSocket *socket, Message *message, GError **error)
{
    while (!message->data) {
        RawMessage raw;
        int found = message_take(&socket->reader, &raw);
        if (found < 0)
            return fail_framing(socket, error);
        if (found == 0 && !receive_some(socket))
            return errno == EAGAIN || fail_gone(socket, error);
        if (found > 0 && !accept_message(socket, raw, message, error))
            return false;
    }
    return true;
}

bool websocket_receive(WebSocket *socket, Message *message, GError **error)
{
    g_clear_pointer(&socket->current, g_bytes_unref);
    *message = (Message){0};
    if (!socket->ending && receive_message(socket, message, &socket->ending))
        return true;
    g_propagate_error(error, g_error_copy(socket->ending));
    return false;
}

bool websocket_flush(WebSocket *socket, GError **error)
{
    const Carrier *carrier = &socket->carrier;
    size_t left = websocket_backlog(socket);
    if (!left)
        return true;
    ssize_t put = carrier->send(carrier->context, socket->outgoing.data + socket->flushed, left);
    if (put < 0)
        return errno == EAGAIN || fail_gone(socket, error);
    /* Dropping moves all that stays, which may be a whole file. */
    socket->flushed += (size_t)put;
    if (socket->flushed >= websocket_backlog(socket)) {
        buffer_consume(&socket->outgoing, socket->flushed);
        socket->flushed = 0;
    }
    return true;
}

size_t websocket_backlog(const WebSocket *socket)
{
    return socket->outgoing.length - socket->flushed;
}

bool websocket_is_congested(const WebSocket *socket)
{
    return websocket_backlog(socket) > 0;
}

void websocket_abandon(WebSocket *socket)
{
    shutdown(socket->carrier.fd, SHUT_RDWR);
}

void websocket_set_limit(WebSocket *socket, size_t size)
{
    socket->reader.limit = size;
}

int64_t websocket_last_heard(const WebSocket *socket)
{
    return socket->last_heard;
}

void websocket_ping(WebSocket *socket)
{
    put_frame(socket, OPCODE_PING, NULL, 0);
}

struct pollfd websocket_interest(const WebSocket *socket, bool wants_messages)
{
    bool congested = websocket_is_congested(socket);
    return (struct pollfd){socket->carrier.fd,
                           POLLRDHUP | (wants_messages ? POLLIN : 0) | (congested ? POLLOUT : 0)};
}

Wait websocket_wait(const WebSocket *socket)
{
    return (Wait){NO_DEADLINE, socket->carrier.fd};
}

void websocket_send_json(WebSocket *socket, json_t *value)
{
    g_autofree char *text = json_text(value);
    json_decref(value);
    websocket_send_text(socket, text);
}

void websocket_send_text(WebSocket *socket, const char *text)
{
    put_frame(socket, OPCODE_TEXT, text, strlen(text));
}

void websocket_send_bytes(WebSocket *socket, uint8_t first, const void *data, size_t size)
{
    message_begin(&socket->outgoing, OPCODE_BINARY, 1 + size, socket->is_client);
    buffer_put(&socket->outgoing, &first, 1);
    buffer_put(&socket->outgoing, data, size);
    end_frame(socket, 1 + size);
}

bool websocket_send_from_pipe(WebSocket *socket, uint8_t first, int pipe, size_t size,
                              GError **error)
{
    size_t left = size;
    message_begin(&socket->outgoing, OPCODE_BINARY, 1 + size, socket->is_client);
    buffer_put(&socket->outgoing, &first, 1);
    if (socket->is_bare && websocket_flush(socket, NULL) && !websocket_is_congested(socket)) {
        ssize_t put = splice(pipe, NULL, socket->carrier.fd, NULL, size, SPLICE_F_NONBLOCK);
        left -= put > 0 ? (size_t)put : 0;
    }
    uint8_t *place = buffer_reserve(&socket->outgoing, left);
    if (!place || (left && read(pipe, place, left) != (ssize_t)left)) {
        websocket_abandon(socket);
        return fail_errno(error, "cannot finish a message");
    }
    socket->outgoing.length += left;
    end_frame(socket, 1 + size);
    return true;
}

/* A client may be blocked in sending, and read only once that is through; so input is dropped. */
static void close_politely(WebSocket *socket)
{
    uint16_t code = GUINT16_TO_BE(socket->closing_code);
    put_frame(socket, OPCODE_CLOSE, &code, sizeof code);
    while (websocket_flush(socket, NULL) && websocket_is_congested(socket) &&
           wait_for(websocket_wait(socket), socket->carrier.fd, POLLIN | POLLOUT)) {
        socket->reader.input.length = 0;
        receive_some(socket);
    }
    websocket_abandon(socket);
}

static void run(WebSocket *socket, WebSocketSession *session, void *subject)
{
    socket->closing_code = CLOSED_NORMALLY;
    socket->last_heard = now_ms();
    socket->reader.from_client = !socket->is_client;
    websocket_set_limit(socket, BODY_SIZE_MAX);
    session(socket, subject);
    close_politely(socket);
    g_bytes_unref(socket->current);
    g_clear_error(&socket->ending);
    message_reader_clear(&socket->reader);
    buffer_clear(&socket->outgoing);
}

void websocket_run_client(Carrier carrier, WebSocketSession *session, void *subject)
{
    run(&(WebSocket){carrier, .is_client = true}, session, subject);
}

static ssize_t receive_from_client(void *transport, void *data, size_t size)
{
    return transport_receive(*(Transport *)transport, data, size);
}

static ssize_t send_to_client(void *transport, const void *data, size_t size)
{
    return transport_send(*(Transport *)transport, data, size);
}

/* Under TLS, `fd` is one end of a pair that libmicrohttpd serves only once this has returned. */
static void on_upgraded(void *pointer, G_GNUC_UNUSED struct MHD_Connection *connection,
                        void *request, const char *early, size_t size, G_GNUC_UNUSED MHD_socket fd,
                        struct MHD_UpgradeResponseHandle *handle)
{
    const Upgrade *upgrade = pointer;
    Transport *transport = &((Request *)request)->transport;
    Carrier carrier = {transport->fd, receive_from_client, send_to_client, transport};
    /* libmicrohttpd turns this off to send its headers, and a small frame would then wait 40 ms. */
    setsockopt(transport->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    socket_widen(transport->fd);
    WebSocket socket = {carrier, .is_bare = !transport->tls};
    buffer_put(&socket.reader.input, early, size);
    run(&socket, upgrade->session, upgrade->subject);
    MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

static void upgrade_free(void *pointer)
{
    Upgrade *upgrade = pointer;
    upgrade->release(upgrade->subject);
    g_free(upgrade);
}

char *websocket_answer_key(const char *key)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    g_autofree char *joined = g_strconcat(key, HANDSHAKE_GUID, NULL);
    uint8_t digest[20];
    size_t size = sizeof digest;
    g_checksum_update(checksum, (const uint8_t *)joined, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

bool respond_websocket(Request *request, WebSocketSession *session, void *subject,
                       GDestroyNotify release, GError **error)
{
    Upgrade *upgrade = g_memdup2(&(Upgrade){session, subject, release}, sizeof *upgrade);
    request_afterwards(request, upgrade_free, upgrade);
    const char *key =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "Sec-WebSocket-Key");
    const char *version =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "Sec-WebSocket-Version");
    if (!key || g_strcmp0(version, "13") != 0)
        return fail(error, ERROR_INVALID, "%s is a WebSocket, of version 13", request->route->path);
    g_autofree char *answer = websocket_answer_key(key);
    struct MHD_Response *response = MHD_create_response_for_upgrade(on_upgraded, upgrade);
    MHD_add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "websocket");
    MHD_add_response_header(response, "Sec-WebSocket-Accept", answer);
    return respond(request, MHD_HTTP_SWITCHING_PROTOCOLS, response);
}

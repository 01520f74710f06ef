#include "http/websocket.h"

#include <errno.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#include "http/internal.h"
#include "wire/channel.h"
#include "wire/fd.h"

#define HANDSHAKE_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    FRAME_IS_FINAL = 0x80,
    LENGTH_IN_TWO_BYTES = 126,
    LENGTH_IN_EIGHT_BYTES = 127,
};

typedef struct {
    WebSocketSession *session;
    void *subject;
    GDestroyNotify release;
} Upgrade;

/* wslay reads frames, and judges them. They are written here, because wslay lets nothing go out
 * once the peer has broken a rule, not even a message that says which. */
struct WebSocket {
    Transport transport;
    wslay_event_context_ptr framing;
    Buffer incoming;
    Reader unread; /* of `incoming` */
    bool peer_is_gone;
    Buffer outgoing;
    GQueue messages; /* of Message */
    Message current;
    uint16_t closing_code;
};

/* The payload is for the caller to put. */
static void begin_frame(WebSocket *socket, uint8_t opcode, size_t size)
{
    size_t width = size < LENGTH_IN_TWO_BYTES ? 0 : size <= UINT16_MAX ? 2 : 8;
    uint8_t length = width == 0 ? size : width == 2 ? LENGTH_IN_TWO_BYTES : LENGTH_IN_EIGHT_BYTES;
    uint64_t big_endian = GUINT64_TO_BE(size);
    buffer_put(&socket->outgoing, (uint8_t[]){FRAME_IS_FINAL | opcode, length}, 2);
    buffer_put(&socket->outgoing, (uint8_t *)&big_endian + sizeof big_endian - width, width);
}

static void put_frame(WebSocket *socket, uint8_t opcode, const void *data, size_t size)
{
    begin_frame(socket, opcode, size);
    buffer_put(&socket->outgoing, data, size);
}

/* Reading stops while a message waits, which is what slows the peer. */
static ssize_t pull(wslay_event_context_ptr framing, uint8_t *data, size_t size,
                    G_GNUC_UNUSED int flags, void *context)
{
    WebSocket *socket = context;
    ssize_t got = 1;
    if (!socket->messages.length && !socket->unread.left) {
        uint8_t *place = buffer_reserve(&socket->incoming, CHUNK_SIZE);
        got = place ? transport_receive(socket->transport, place, CHUNK_SIZE) : 0;
        socket->unread = (Reader){place, got > 0 ? (size_t)got : 0};
    }
    if (!socket->messages.length && got > 0)
        return (ssize_t)reader_take(&socket->unread, data, size);
    socket->peer_is_gone = !socket->messages.length && (got == 0 || errno != EAGAIN);
    wslay_event_set_error(framing,
                          socket->peer_is_gone ? WSLAY_ERR_CALLBACK_FAILURE : WSLAY_ERR_WOULDBLOCK);
    return -1;
}

static ssize_t discard(G_GNUC_UNUSED wslay_event_context_ptr framing,
                       G_GNUC_UNUSED const uint8_t *data, size_t size, G_GNUC_UNUSED int flags,
                       G_GNUC_UNUSED void *context)
{
    return (ssize_t)size;
}

static void on_message(G_GNUC_UNUSED wslay_event_context_ptr framing,
                       const struct wslay_event_on_msg_recv_arg *arrived, void *context)
{
    WebSocket *socket = context;
    if (!wslay_is_ctrl_frame(arrived->opcode)) {
        Message message = {arrived->opcode == WSLAY_TEXT_FRAME,
                           g_bytes_new(arrived->msg, arrived->msg_length)};
        g_queue_push_tail(&socket->messages, g_memdup2(&message, sizeof message));
    } else if (arrived->opcode == WSLAY_PING && socket->outgoing.length < BODY_SIZE_MAX) {
        put_frame(socket, WSLAY_PONG, arrived->msg, arrived->msg_length);
    }
}

static void message_free(void *message)
{
    g_bytes_unref(((Message *)message)->data);
    g_free(message);
}

static bool fail_gone(GError **error)
{
    return fail(error, ERROR_CANCELLED, "the client has gone");
}

/* The close frame that wslay has "sent" tells why it reads no more. */
static bool fail_ended(WebSocket *socket, GError **error)
{
    if (socket->peer_is_gone || wslay_event_get_close_received(socket->framing))
        return fail_gone(error);
    socket->closing_code = wslay_event_get_status_code_sent(socket->framing);
    if (socket->closing_code == WSLAY_CODE_MESSAGE_TOO_BIG)
        return fail(error, ERROR_TOO_LARGE, "a message takes at most 4 MiB; send more in parts");
    if (socket->closing_code == WSLAY_CODE_INVALID_FRAME_PAYLOAD_DATA)
        return fail(error, ERROR_INVALID, "a text message is not UTF-8");
    socket->closing_code = WSLAY_CODE_PROTOCOL_ERROR;
    return fail(error, ERROR_INVALID, "a WebSocket frame breaks the rules of RFC 6455");
}

bool websocket_receive(WebSocket *socket, Message *message, GError **error)
{
    g_clear_pointer(&socket->current.data, g_bytes_unref);
    if (!socket->messages.length && wslay_event_recv(socket->framing) < 0)
        wslay_event_shutdown_read(socket->framing);
    wslay_event_send(socket->framing);
    g_autofree Message *next = g_queue_pop_head(&socket->messages);
    *message = socket->current = next ? *next : (Message){0};
    return next || wslay_event_get_read_enabled(socket->framing) || fail_ended(socket, error);
}

bool websocket_flush(WebSocket *socket, GError **error)
{
    Buffer *outgoing = &socket->outgoing;
    ssize_t put =
        outgoing->length ? transport_send(socket->transport, outgoing->data, outgoing->length) : 0;
    buffer_consume(outgoing, put > 0 ? (size_t)put : 0);
    return put >= 0 || errno == EAGAIN || fail_gone(error);
}

bool websocket_is_congested(const WebSocket *socket)
{
    return socket->outgoing.length > 0;
}

struct pollfd websocket_interest(const WebSocket *socket, bool wants_messages)
{
    bool congested = websocket_is_congested(socket);
    return (struct pollfd){socket->transport.fd,
                           POLLRDHUP | (wants_messages ? POLLIN : 0) | (congested ? POLLOUT : 0)};
}

Wait websocket_wait(const WebSocket *socket)
{
    return (Wait){NO_DEADLINE, socket->transport.fd};
}

void websocket_send_json(WebSocket *socket, json_t *value)
{
    g_autofree char *text = json_text(value);
    json_decref(value);
    put_frame(socket, WSLAY_TEXT_FRAME, text, strlen(text));
}

void websocket_send_bytes(WebSocket *socket, uint8_t first, const void *data, size_t size)
{
    begin_frame(socket, WSLAY_BINARY_FRAME, 1 + size);
    buffer_put(&socket->outgoing, &first, 1);
    buffer_put(&socket->outgoing, data, size);
}

/* A client may be blocked in sending, and read only once that is through; so input is dropped. */
static void close_politely(WebSocket *socket)
{
    uint16_t code = GUINT16_TO_BE(socket->closing_code);
    put_frame(socket, WSLAY_CONNECTION_CLOSE, &code, sizeof code);
    uint8_t *scrap = buffer_reserve(&socket->incoming, CHUNK_SIZE);
    while (scrap && websocket_flush(socket, NULL) && websocket_is_congested(socket) &&
           wait_for(websocket_wait(socket), socket->transport.fd, POLLIN | POLLOUT))
        transport_receive(socket->transport, scrap, CHUNK_SIZE);
    shutdown(socket->transport.fd, SHUT_RDWR);
}

/* Under TLS, `fd` is one end of a pair that libmicrohttpd serves only once this has returned. */
static void on_upgraded(void *pointer, G_GNUC_UNUSED struct MHD_Connection *connection,
                        void *request, const char *early, size_t size, G_GNUC_UNUSED MHD_socket fd,
                        struct MHD_UpgradeResponseHandle *handle)
{
    static const struct wslay_event_callbacks callbacks = {pull, discard,
                                                           .on_msg_recv_callback = on_message};
    const Upgrade *upgrade = pointer;
    WebSocket socket = {((Request *)request)->transport, .unread = {(const uint8_t *)early, size},
                        .closing_code = WSLAY_CODE_NORMAL_CLOSURE};
    if (wslay_event_context_server_init(&socket.framing, &callbacks, &socket) == 0) {
        wslay_event_config_set_max_recv_msg_length(socket.framing, BODY_SIZE_MAX);
        upgrade->session(&socket, upgrade->subject);
        close_politely(&socket);
        wslay_event_context_free(socket.framing);
    }
    g_bytes_unref(socket.current.data);
    g_queue_clear_full(&socket.messages, message_free);
    buffer_clear(&socket.incoming);
    buffer_clear(&socket.outgoing);
    MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

static void upgrade_free(void *pointer)
{
    Upgrade *upgrade = pointer;
    upgrade->release(upgrade->subject);
    g_free(upgrade);
}

static char *answer_key(const char *key)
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
    g_autofree char *answer = answer_key(key);
    struct MHD_Response *response = MHD_create_response_for_upgrade(on_upgraded, upgrade);
    MHD_add_response_header(response, MHD_HTTP_HEADER_UPGRADE, "websocket");
    MHD_add_response_header(response, "Sec-WebSocket-Accept", answer);
    return respond(request, MHD_HTTP_SWITCHING_PROTOCOLS, response);
}

#include "http/websocket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#include "base/units.h"
#include "http/internal.h"
#include "wire/channel.h"
#include "wire/fd.h"

#define HANDSHAKE_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    FRAME_IS_FINAL = 0x80,
    FRAME_IS_MASKED = 0x80,
    MASK_SIZE = 4,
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
    Carrier carrier;
    bool is_client;
    size_t limit;
    int64_t last_heard;
    wslay_event_context_ptr framing;
    Buffer incoming;
    Reader unread; /* of `incoming` */
    bool peer_is_gone;
    Buffer outgoing;
    size_t flushed;  /* of `outgoing` */
    GQueue messages; /* of Message */
    Message current;
    uint16_t closing_code;
};

/* The payload is for the caller to put, before end_frame(). */
static void begin_frame(WebSocket *socket, uint8_t opcode, size_t size)
{
    size_t width = size < LENGTH_IN_TWO_BYTES ? 0 : size <= UINT16_MAX ? 2 : 8;
    uint8_t length = width == 0 ? size : width == 2 ? LENGTH_IN_TWO_BYTES : LENGTH_IN_EIGHT_BYTES;
    uint64_t big_endian = GUINT64_TO_BE(size);
    length |= socket->is_client ? FRAME_IS_MASKED : 0;
    buffer_put(&socket->outgoing, (uint8_t[]){FRAME_IS_FINAL | opcode, length}, 2);
    buffer_put(&socket->outgoing, (uint8_t *)&big_endian + sizeof big_endian - width, width);
    if (socket->is_client)
        buffer_put_u32(&socket->outgoing, 0);
}

/* A client masks its frames, so that no command's output can pass for HTTP at a proxy. */
static void end_frame(WebSocket *socket, size_t size)
{
    uint8_t mask[MASK_SIZE];
    if (!socket->is_client || socket->outgoing.failed || getrandom(mask, MASK_SIZE, 0) != MASK_SIZE)
        return;
    uint8_t *payload = socket->outgoing.data + socket->outgoing.length - size;
    memcpy(payload - MASK_SIZE, mask, MASK_SIZE);
    for (size_t i = 0; i < size; i++)
        payload[i] ^= mask[i % MASK_SIZE];
}

static void put_frame(WebSocket *socket, uint8_t opcode, const void *data, size_t size)
{
    begin_frame(socket, opcode, size);
    buffer_put(&socket->outgoing, data, size);
    end_frame(socket, size);
}

static ssize_t receive_some(WebSocket *socket, void *data)
{
    return socket->carrier.receive(socket->carrier.context, data, CHUNK_SIZE);
}

/* Reading stops while a message waits, which is what slows the peer. */
static ssize_t pull(wslay_event_context_ptr framing, uint8_t *data, size_t size,
                    G_GNUC_UNUSED int flags, void *context)
{
    WebSocket *socket = context;
    ssize_t got = 1;
    if (!socket->messages.length && !socket->unread.left) {
        uint8_t *place = buffer_reserve(&socket->incoming, CHUNK_SIZE);
        got = place ? receive_some(socket, place) : 0;
        socket->last_heard = got > 0 ? now_ms() : socket->last_heard;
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

static int make_no_mask(G_GNUC_UNUSED wslay_event_context_ptr framing, uint8_t *mask, size_t size,
                        G_GNUC_UNUSED void *context)
{
    memset(mask, 0, size);
    return 0;
}

static void on_message(G_GNUC_UNUSED wslay_event_context_ptr framing,
                       const struct wslay_event_on_msg_recv_arg *arrived, void *context)
{
    WebSocket *socket = context;
    if (!wslay_is_ctrl_frame(arrived->opcode)) {
        Message message = {arrived->opcode == WSLAY_TEXT_FRAME,
                           g_bytes_new(arrived->msg, arrived->msg_length)};
        g_queue_push_tail(&socket->messages, g_memdup2(&message, sizeof message));
    } else if (arrived->opcode == WSLAY_PING && websocket_backlog(socket) < socket->limit) {
        put_frame(socket, WSLAY_PONG, arrived->msg, arrived->msg_length);
    }
}

static void message_free(void *message)
{
    g_bytes_unref(((Message *)message)->data);
    g_free(message);
}

static bool fail_gone(const WebSocket *socket, GError **error)
{
    return fail(error, ERROR_CANCELLED, "the %s has gone", socket->is_client ? "server" : "client");
}

static bool fail_too_large(const WebSocket *socket, GError **error)
{
    g_autofree char *limit = format_size(socket->limit);
    return fail(error, ERROR_TOO_LARGE, "a message takes at most %s; send more in parts", limit);
}

/* The close frame that wslay has "sent" tells why it reads no more. */
static bool fail_ended(WebSocket *socket, GError **error)
{
    if (socket->peer_is_gone || wslay_event_get_close_received(socket->framing))
        return fail_gone(socket, error);
    socket->closing_code = wslay_event_get_status_code_sent(socket->framing);
    if (socket->closing_code == WSLAY_CODE_MESSAGE_TOO_BIG)
        return fail_too_large(socket, error);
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
    socket->limit = size;
    wslay_event_config_set_max_recv_msg_length(socket->framing, size);
}

int64_t websocket_last_heard(const WebSocket *socket)
{
    return socket->last_heard;
}

void websocket_ping(WebSocket *socket)
{
    put_frame(socket, WSLAY_PING, NULL, 0);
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
    put_frame(socket, WSLAY_TEXT_FRAME, text, strlen(text));
}

void websocket_send_bytes(WebSocket *socket, uint8_t first, const void *data, size_t size)
{
    begin_frame(socket, WSLAY_BINARY_FRAME, 1 + size);
    buffer_put(&socket->outgoing, &first, 1);
    buffer_put(&socket->outgoing, data, size);
    end_frame(socket, 1 + size);
}

/* A client may be blocked in sending, and read only once that is through; so input is dropped. */
static void close_politely(WebSocket *socket)
{
    uint16_t code = GUINT16_TO_BE(socket->closing_code);
    put_frame(socket, WSLAY_CONNECTION_CLOSE, &code, sizeof code);
    uint8_t *scrap = buffer_reserve(&socket->incoming, CHUNK_SIZE);
    while (scrap && websocket_flush(socket, NULL) && websocket_is_congested(socket) &&
           wait_for(websocket_wait(socket), socket->carrier.fd, POLLIN | POLLOUT))
        receive_some(socket, scrap);
    websocket_abandon(socket);
}

static void run(WebSocket *socket, WebSocketSession *session, void *subject)
{
    static const struct wslay_event_callbacks callbacks = {pull, discard, make_no_mask,
                                                           .on_msg_recv_callback = on_message};
    socket->closing_code = WSLAY_CODE_NORMAL_CLOSURE;
    socket->last_heard = now_ms();
    if ((socket->is_client ? wslay_event_context_client_init : wslay_event_context_server_init)(
            &socket->framing, &callbacks, socket) == 0) {
        websocket_set_limit(socket, BODY_SIZE_MAX);
        session(socket, subject);
        close_politely(socket);
        wslay_event_context_free(socket->framing);
    }
    g_bytes_unref(socket->current.data);
    g_queue_clear_full(&socket->messages, message_free);
    buffer_clear(&socket->incoming);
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
    run(&(WebSocket){carrier, .unread = {(const uint8_t *)early, size}}, upgrade->session,
        upgrade->subject);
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

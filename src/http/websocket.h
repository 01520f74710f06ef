/* Either side of a WebSocket. A session runs on its connection's thread. */
#pragma once

#include <poll.h>

#include "http/request.h"

typedef struct WebSocket WebSocket;
typedef void WebSocketSession(WebSocket *socket, void *subject);

/* Takes over `subject`. Once the session returns, what it sent is flushed and the socket closed. */
bool respond_websocket(Request *request, WebSocketSession *session, void *subject,
                       GDestroyNotify release, GError **error);

/* What a client's frames travel over. The two calls are as recv(2) and send(2), and do not block.
 */
typedef struct {
    int fd; /* to poll */
    ssize_t (*receive)(void *context, void *data, size_t size);
    ssize_t (*send)(void *context, const void *data, size_t size);
    void *context;
} Carrier;

/* What a server must answer to this Sec-WebSocket-Key. */
char *websocket_answer_key(const char *key);

/* Runs a client's session, on a connection whose handshake is over. */
void websocket_run_client(Carrier carrier, WebSocketSession *session, void *subject);

/* The largest message that is taken from now on; at first BODY_SIZE_MAX. */
void websocket_set_limit(WebSocket *socket, size_t size);

/* When the peer last sent anything, on the clock of now_ms(). */
int64_t websocket_last_heard(const WebSocket *socket);

void websocket_ping(WebSocket *socket);

/* Gives up on what is still to be flushed, so that the session's end waits for nothing. */
void websocket_abandon(WebSocket *socket);

/* As request_wait(). */
Wait websocket_wait(const WebSocket *socket);

typedef struct {
    bool is_text;
    GBytes *data; /* NULL if no whole message has come; valid until the next call */
} Message;

/* These do not block, and fail once the peer has gone or broken the protocol. */
bool websocket_receive(WebSocket *socket, Message *message, GError **error);
bool websocket_flush(WebSocket *socket, GError **error);

/* Whether something that was sent is still to be flushed. */
bool websocket_is_congested(const WebSocket *socket);

/* How many bytes that is. */
size_t websocket_backlog(const WebSocket *socket);

/* What to poll for. A hang-up is always among it. */
struct pollfd websocket_interest(const WebSocket *socket, bool wants_messages);

/* Takes over `value`. */
void websocket_send_json(WebSocket *socket, json_t *value);
void websocket_send_text(WebSocket *socket, const char *text);

/* A binary message of the byte `first`, and then `data`. */
void websocket_send_bytes(WebSocket *socket, uint8_t first, const void *data, size_t size);

/* The same with `size` bytes that `pipe` holds. They are not copied where they can go out at once.
 */
bool websocket_send_from_pipe(WebSocket *socket, uint8_t first, int pipe, size_t size,
                              GError **error);

/* The server's side of a WebSocket. A session runs on its connection's thread. */
#pragma once

#include <poll.h>

#include "http/request.h"

typedef struct WebSocket WebSocket;
typedef void WebSocketSession(WebSocket *socket, void *subject);

/* Takes over `subject`. Once the session returns, what it sent is flushed and the socket closed. */
bool respond_websocket(Request *request, WebSocketSession *session, void *subject,
                       GDestroyNotify release, GError **error);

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

/* What to poll for. A hang-up is always among it. */
struct pollfd websocket_interest(const WebSocket *socket, bool wants_messages);

/* Takes over `value`. */
void websocket_send_json(WebSocket *socket, json_t *value);

/* A binary message of the byte `first`, and then `data`. */
void websocket_send_bytes(WebSocket *socket, uint8_t first, const void *data, size_t size);

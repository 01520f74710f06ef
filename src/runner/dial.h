/* Opens a WebSocket to a server, over TLS or a proxy where those apply. */
#pragma once

#include "http/websocket.h"

/* From what a user typed: "ws://" is added where there is no scheme, and /ws/`user` where there is
 * no path. */
GUri *dial_address(const char *text, const char *user, GError **error);

/* Runs `session` on the new connection. Fails if there was none to run it on. */
bool dial(GUri *address, WebSocketSession *session, void *subject, Wait wait, GError **error);

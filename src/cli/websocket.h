/* What the command line adds to WebSocket framing. */
#pragma once

#include "wire/websocket.h"

/* The key and the mask guard against proxies, and a Unix socket has none: both are zero. */
#define WEBSOCKET_HEADERS                                                                          \
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"                   \
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"

typedef RawMessage Message;

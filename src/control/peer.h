/* A control's program in the sandbox, on a port of its loopback. Each call has a connection of its
 * own, and trusts no answer. */
#pragma once

#include "sandbox/conversation.h"

enum {
    PEER_PATIENCE_MS = 30000
};

typedef struct {
    const char *name; /* for messages */
    uint16_t port;
    const char *delay; /* what may keep it from answering */
} Peer;

/* Connects, and sends the frames of `request`. */
Conversation *peer_open(const Peer *peer, Sandbox *sandbox, Buffer *request, Wait wait,
                        GError **error);

/* The same for one frame, whose answer should come at once. */
Conversation *peer_ask(const Peer *peer, Sandbox *sandbox, uint32_t type, const void *payload,
                       size_t size, Wait wait, GError **error);

/* A request that is answered with OK. */
bool peer_tell(const Peer *peer, Sandbox *sandbox, uint32_t type, const void *payload, size_t size,
               Wait wait, GError **error);

/* As conversation_next(), where a hang-up is the peer's and not the sandbox's. */
bool peer_next(const Peer *peer, Conversation *link, Frame *frame, GError **error);

/* Fails unless the next frame has this type. A NULL `link` has set the error already. */
bool peer_expect(const Peer *peer, Conversation *link, uint32_t type, Frame *frame, GError **error);

/* The bytes that follow the last frame. The caller bounds `size`. */
GBytes *peer_read(const Peer *peer, Conversation *link, size_t size, GError **error);

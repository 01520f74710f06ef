/* A program in the sandbox that shows an X display: hutch-desktop or hutch-vr. Each call has a
 * connection of its own, and trusts no answer. */
#pragma once

#include "control/control.h"
#include "control/desktop/protocol.h"
#include "sandbox/conversation.h"

enum {
    PEER_PATIENCE_MS = 30000
};

typedef struct {
    const char *name; /* for messages */
    uint16_t port;
} Peer;

/* By Format. The names end with NULL. */
extern const char *const format_names[];
extern const char *const format_media_types[FORMAT_NONE + 1];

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

/* The bytes that follow a report. */
bool peer_receive_picture(const Peer *peer, Conversation *link, const Report *report, Format format,
                          GBytes **picture, GError **error);

/* The methods of these names. */
bool peer_start_recording(const Peer *peer, const ControlCall *call, GError **error);
bool peer_stop_recording(const Peer *peer, const ControlCall *call, GError **error);

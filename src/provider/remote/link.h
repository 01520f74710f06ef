/* One connection between a runner and its server, from its handshake to its end. It is the same at
 * both ends. One thread serves it, and any other may make the rest of the calls. */
#pragma once

#include "provider/remote/message.h"
#include "provider/remote/streams.h"

enum {
    HEARTBEAT_MS = 15000,
    HEARTBEAT_MIN_MS = 100,
    HEARTBEAT_MAX_MS = 60000,
    HEARTBEATS_MISSED_MAX = 3,
};

typedef struct Link Link; /* counted references */

/* `peer` names the other end in errors. */
Link *link_new(const char *peer, GError **error);
Link *link_ref(Link *link);
void link_unref(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_unref)

typedef struct {
    /* For each message that answers no call. It runs on the serving thread. May be NULL. */
    void (*on_message)(void *context, json_t *message);
    void *context;
    Acceptor acceptor;
    int64_t heartbeat; /* milliseconds between pings */
    int cancel_fd;     /* its hang-up ends the link; or -1 */
} LinkService;

/* Returns when the link has ended, and sets `why`. */
void link_serve(Link *link, WebSocket *socket, const LinkService *service, GError **why);

/* Ends it. Every call and stream on it fails, and none is ever sent again. */
void link_end(Link *link);

/* No deadline; it is cancelled when the link ends. */
Wait link_wait(const Link *link);

/* Fails, and names the peer, if it has ended. */
bool link_check(const Link *link, GError **error);
bool fail_cut_off(const char *peer, GError **error);

/* Takes over `message`. Waits while much is still to be sent. */
bool link_send(Link *link, json_t *message, Wait wait, GError **error);

/* Sends a request, and returns its answer's body. Takes over `body`, which may be NULL. */
json_t *link_call(Link *link, const char *type, json_t *body, Wait wait, GError **error);

/* A non-blocking connection to the guest of one of the runner's machines, or -1 with errno set. */
int link_connect(Link *link, const char *machine);

/* One request to a sandbox's guest, and its answers. Nothing that the guest says is trusted. */
#pragma once

#include "sandbox/registry.h"
#include "wire/channel.h"
#include "wire/protocol.h"

typedef struct {
    Sandbox *sandbox;
    Channel channel;
    MessageType request;
    Reader data; /* what is left of the last DATA */
    bool ended;
} Conversation;

void conversation_free(Conversation *conversation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conversation, conversation_free)

/* A bare connection, for a caller that relays the requests of another Hutch; or -1. */
int sandbox_connect(Sandbox *sandbox, Wait wait);

/* Connects to a sandbox that runs, and sends the request. */
Conversation *conversation_open(Sandbox *sandbox, MessageType type, const Member *members,
                                const void *request, Wait wait, GError **error);

/* The next frame, valid until the next call. FAILED becomes an error. */
bool conversation_next(Conversation *conversation, Frame *frame, GError **error);

/* The same without waiting: the frame's type is 0 if none has come. */
bool conversation_poll(Conversation *conversation, Frame *frame, GError **error);

/* Fails unless the next frame has this type. `frame` may be NULL. */
bool conversation_expect(Conversation *conversation, MessageType type, Frame *frame,
                         GError **error);

/* The DATA that the guest sends, as read() gives it: 0 at its END, and -1 on failure. */
ssize_t conversation_read(Conversation *conversation, void *data, size_t size, GError **error);

/* Sends DATA. conversation_finish() sends END, and waits for the OK. */
bool conversation_write(Conversation *conversation, const void *data, size_t size, GError **error);
bool conversation_finish(Conversation *conversation, GError **error);

/* For an answer that makes no sense. */
bool fail_protocol(GError **error);

/* Where `user` is NULL, the sandbox's own. Borrowed from the two. */
bool sandbox_actor(const Sandbox *sandbox, const char *user, Actor *actor, GError **error);

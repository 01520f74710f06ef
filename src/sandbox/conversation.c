#include "sandbox/conversation.h"

#include <errno.h>

#include "base/text.h"
#include "sandbox/internal.h"
#include "sandbox/use.h"
#include "wire/fd.h"

enum {
    MESSAGE_LENGTH_MAX = 2 * PATH_MAX
};

void conversation_free(Conversation *conversation)
{
    if (!conversation)
        return;
    channel_close(&conversation->channel);
    sandbox_unuse(conversation->sandbox);
    g_free(conversation);
}

bool fail_protocol(GError **error)
{
    return fail(error, ERROR_GUEST, "the sandbox gave an answer that makes no sense");
}

static bool fail_connection(const Conversation *conversation, GError **error)
{
    static const char *const fates[] = {
        [SANDBOX_RUNNING] = "the sandbox hung up; it may have run out of memory, or been killed",
        [SANDBOX_PAUSED] = "the sandbox hung up",
        [SANDBOX_STOPPED] = "the sandbox was stopped meanwhile",
        [SANDBOX_DELETED] = "the sandbox was deleted meanwhile, or its time to live ran out",
    };
    if (errno == E2BIG || errno == EMSGSIZE || errno == EPROTO)
        return fail_protocol(error);
    if (errno != ECONNRESET && errno != EPIPE && errno != ECONNREFUSED && errno != ENOENT)
        return fail_errno(error, "no answer from the sandbox");
    const Sandbox *sandbox = conversation->sandbox;
    if (sandbox->provider->check_reachable &&
        !sandbox->provider->check_reachable(sandbox->machine, conversation->channel.fd >= 0, error))
        return false;
    HOLD(&conversation->sandbox->mutex);
    return quota_check(sandbox, error) &&
           fail(error, ERROR_GUEST, "%s", fates[conversation->sandbox->state]);
}

static ErrorKind kind_of_failure(const Conversation *conversation, int number)
{
    if (number == ESRCH)
        return ERROR_NOT_FOUND;
    if (number == EBUSY || number == ECONNREFUSED)
        return ERROR_CONFLICT;
    /* A guest cannot make us believe that a request was cancelled or timed out. */
    if (number == ECANCELED || number == ETIMEDOUT || number == ENOSYS)
        return ERROR_GUEST;
    if (number == ENOSPC && conversation->request == REQUEST_EXEC &&
        !store_is_full(conversation->sandbox->registry->store))
        return ERROR_EXHAUSTED; /* of terminals */
    return error_kind_for_file(number);
}

static bool accept_frame(const Conversation *conversation, const Frame *frame, GError **error)
{
    Failure failure;
    if (frame->type != MESSAGE_FAILED)
        return frame->type != 0 || fail_protocol(error);
    if (!record_get(frame->payload, failure_members, &failure))
        return fail_protocol(error);
    return fail(error, kind_of_failure(conversation, (int)failure.number), "%.*s",
                MESSAGE_LENGTH_MAX, failure.message);
}

bool conversation_next(Conversation *conversation, Frame *frame, GError **error)
{
    return (channel_receive(&conversation->channel, frame) ||
            fail_connection(conversation, error)) &&
           accept_frame(conversation, frame, error);
}

bool conversation_poll(Conversation *conversation, Frame *frame, GError **error)
{
    if (channel_try_receive(&conversation->channel, frame))
        return accept_frame(conversation, frame, error);
    frame->type = 0;
    return errno == EAGAIN || fail_connection(conversation, error);
}

bool conversation_expect(Conversation *conversation, MessageType type, Frame *frame, GError **error)
{
    Frame ignored;
    frame = frame ? frame : &ignored;
    return conversation_next(conversation, frame, error) &&
           (frame->type == type || fail_protocol(error));
}

/* A guest that hangs up on what we send has usually said why. */
static bool fail_sending(Conversation *conversation, GError **error)
{
    Frame frame;
    if (errno != EPIPE && errno != ECONNRESET)
        return fail_connection(conversation, error);
    return conversation_next(conversation, &frame, error) && fail_protocol(error);
}

static bool send_frames(Conversation *conversation, Buffer *frames, GError **error)
{
    return channel_send(&conversation->channel, frames) || fail_sending(conversation, error);
}

static bool is_running(Sandbox *sandbox, GError **error)
{
    HOLD(&sandbox->mutex);
    return sandbox_require(sandbox, SANDBOX_RUNNING, error);
}

int sandbox_connect(Sandbox *sandbox, Wait wait)
{
    return is_running(sandbox, NULL) ? sandbox->provider->connect(sandbox->machine, wait) : -1;
}

Conversation *conversation_open(Sandbox *sandbox, MessageType type, const Member *members,
                                const void *request, Wait wait, GError **error)
{
    auto_buffer frame = {0};
    record_put(&frame, type, members, request);
    if (frame.failed)
        return fail_null(error, ERROR_TOO_LARGE, "the request is too large for the sandbox");
    if (!is_running(sandbox, error))
        return NULL;
    g_autoptr(Conversation) conversation = g_new(Conversation, 1);
    *conversation = (Conversation){sandbox_use(sandbox), {.wait = wait}, type};
    conversation->channel.fd = sandbox->provider->connect(sandbox->machine, wait);
    bool sent = conversation->channel.fd >= 0 ? send_frames(conversation, &frame, error)
                                              : fail_connection(conversation, error);
    return sent ? g_steal_pointer(&conversation) : NULL;
}

ssize_t conversation_read(Conversation *conversation, void *data, size_t size, GError **error)
{
    Reader *left = &conversation->data;
    while (!left->left && !conversation->ended) {
        Frame frame;
        if (!conversation_next(conversation, &frame, error))
            return -1;
        conversation->ended = frame.type == MESSAGE_END;
        if (!conversation->ended && frame.type != MESSAGE_DATA) {
            fail_protocol(error);
            return -1;
        }
        *left = frame.payload;
    }
    return (ssize_t)reader_take(left, data, size);
}

bool conversation_write(Conversation *conversation, const void *data, size_t size, GError **error)
{
    for (size_t done = 0; done < size; done += CHUNK_SIZE)
        if (!channel_send_frame(&conversation->channel, MESSAGE_DATA, (const char *)data + done,
                                MIN(size - done, CHUNK_SIZE)))
            return fail_sending(conversation, error);
    return true;
}

bool conversation_finish(Conversation *conversation, GError **error)
{
    auto_buffer frame = {0};
    frame_put(&frame, MESSAGE_END, NULL, 0);
    return send_frames(conversation, &frame, error) &&
           conversation_expect(conversation, MESSAGE_OK, NULL, error);
}

bool sandbox_actor(const Sandbox *sandbox, const char *user, Actor *actor, GError **error)
{
    *actor = (Actor){user ? user : sandbox->blueprint->user, sandbox->blueprint->workdir};
    return !user || provider_check_user(sandbox->provider, user, error);
}

#include "control/peer.h"

#include <errno.h>

#include "sandbox/sandbox.h"
#include "wire/fd.h"

static bool fail_gone(const Peer *peer, const Conversation *link, GError **error)
{
    if (sandbox_state(link->sandbox) > SANDBOX_PAUSED)
        return fail(error, ERROR_GUEST, "the sandbox was stopped or deleted meanwhile");
    return fail(error, ERROR_GUEST,
                "the %s has crashed, or was never started; `hutch logs` may say why, and "
                "`hutch stop` and `hutch start` bring it back",
                peer->name);
}

static bool fail_transfer(const Peer *peer, const Conversation *link, GError **error)
{
    return errno == ECONNRESET || errno == EPIPE
               ? fail_gone(peer, link, error)
               : fail_errno(error, "no answer from the %s", peer->name);
}

Conversation *peer_open(const Peer *peer, Sandbox *sandbox, Buffer *request, Wait wait,
                        GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(Conversation) link =
        conversation_open(sandbox, REQUEST_CONNECT, process_request_members,
                          &(ProcessRequest){.first = peer->port}, wait, error);
    if (!link)
        return NULL;
    if (conversation_expect(link, MESSAGE_OK, NULL, &refusal))
        return channel_send(&link->channel, request) || fail_transfer(peer, link, error)
                   ? g_steal_pointer(&link)
                   : NULL;
    if (error_kind(refusal) == ERROR_CONFLICT)
        fail_gone(peer, link, error);
    else
        g_propagate_error(error, g_steal_pointer(&refusal));
    return NULL;
}

Conversation *peer_ask(const Peer *peer, Sandbox *sandbox, uint32_t type, const void *payload,
                       size_t size, Wait wait, GError **error)
{
    auto_buffer request = {0};
    frame_put(&request, type, payload, size);
    return peer_open(peer, sandbox, &request, wait_at_most(wait, PEER_PATIENCE_MS), error);
}

bool peer_next(const Peer *peer, Conversation *link, Frame *frame, GError **error)
{
    g_autoptr(GError) failure = NULL;
    *frame = (Frame){0};
    if (conversation_next(link, frame, &failure))
        return true;
    if (!frame->type && error_kind(failure) == ERROR_GUEST)
        return fail_gone(peer, link, error);
    if (error_kind(failure) == ERROR_TIMEOUT)
        return fail(error, ERROR_TIMEOUT, "the %s does not answer; %s", peer->name, peer->delay);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool peer_expect(const Peer *peer, Conversation *link, uint32_t type, Frame *frame, GError **error)
{
    return link && peer_next(peer, link, frame, error) &&
           (frame->type == type || fail_protocol(error));
}

bool peer_tell(const Peer *peer, Sandbox *sandbox, uint32_t type, const void *payload, size_t size,
               Wait wait, GError **error)
{
    g_autoptr(Conversation) link = peer_ask(peer, sandbox, type, payload, size, wait, error);
    return peer_expect(peer, link, MESSAGE_OK, &(Frame){0}, error);
}

GBytes *peer_read(const Peer *peer, Conversation *link, size_t size, GError **error)
{
    Channel *channel = &link->channel;
    g_autofree uint8_t *data = g_malloc(size);
    Reader early = channel_unread(channel);
    for (size_t done = reader_take(&early, data, size); done < size;) {
        ssize_t got = fd_read(channel->fd, data + done, size - done, channel->wait);
        if (got <= 0) {
            errno = got ? errno : ECONNRESET;
            fail_transfer(peer, link, error);
            return NULL;
        }
        done += (size_t)got;
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

#include "control/desktop/peer.h"

#include <errno.h>

#include "wire/fd.h"

enum {
    PIXEL_SIZE = 3,
    PIXELS_MAX = 16 << 20,
};

const char *const format_names[] = {"png", "jpeg", "raw", NULL};
const char *const format_media_types[FORMAT_NONE + 1] = {"image/png", "image/jpeg",
                                                         "application/octet-stream"};

static bool fail_gone(const Peer *peer, GError **error)
{
    return fail(error, ERROR_GUEST,
                "the %s has crashed, or was never started; `hutch logs` may say why, and "
                "`hutch stop` and `hutch start` bring it back",
                peer->name);
}

static bool fail_transfer(const Peer *peer, GError **error)
{
    return errno == ECONNRESET || errno == EPIPE
               ? fail_gone(peer, error)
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
        return channel_send(&link->channel, request) || fail_transfer(peer, error)
                   ? g_steal_pointer(&link)
                   : NULL;
    if (error_kind(refusal) == ERROR_CONFLICT)
        fail_gone(peer, error);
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
        return fail_gone(peer, error);
    if (error_kind(failure) == ERROR_TIMEOUT)
        return fail(error, ERROR_TIMEOUT, "the %s does not answer; its X server may hang",
                    peer->name);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool peer_expect(const Peer *peer, Conversation *link, uint32_t type, Frame *frame, GError **error)
{
    return link && peer_next(peer, link, frame, error) &&
           (frame->type == type || fail_protocol(error));
}

static GBytes *read_bytes_of(const Peer *peer, Channel *channel, size_t size, GError **error)
{
    g_autofree uint8_t *data = g_malloc(size);
    Reader early = channel_unread(channel);
    for (size_t done = reader_take(&early, data, size); done < size;) {
        ssize_t got = fd_read(channel->fd, data + done, size - done, channel->wait);
        if (got <= 0) {
            errno = got ? errno : ECONNRESET;
            fail_transfer(peer, error);
            return NULL;
        }
        done += (size_t)got;
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

/* Fills `size` bytes with the pixel before them. Each copy doubles what the next can take. */
static void repeat_pixel(uint8_t *place, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = MIN(done + PIXEL_SIZE, size - done);
        memcpy(place + done, place - PIXEL_SIZE, step);
    }
}

static GBytes *expand_runs(GBytes *runs, size_t size, GError **error)
{
    g_autofree uint8_t *rows = g_malloc(size);
    Reader reader = {g_bytes_get_data(runs, NULL), g_bytes_get_size(runs)};
    for (size_t done = 0, given, repeated; done < size; done += given + repeated) {
        given = (size_t)reader_u32(&reader) * PIXEL_SIZE;
        repeated = (size_t)reader_u32(&reader) * PIXEL_SIZE;
        if (!given || given + repeated > size - done ||
            reader_take(&reader, rows + done, given) != given) {
            fail_protocol(error);
            return NULL;
        }
        repeat_pixel(rows + done + given, repeated);
    }
    return g_bytes_new_take(g_steal_pointer(&rows), size);
}

bool peer_receive_picture(const Peer *peer, Conversation *link, const Report *report, Format format,
                          GBytes **picture, GError **error)
{
    uint64_t pixels = (uint64_t)report->width * report->height;
    if (!pixels || pixels > PIXELS_MAX || !report->size || report->size > PIXELS_MAX * 4)
        return fail_protocol(error);
    g_autoptr(GBytes) sent = read_bytes_of(peer, &link->channel, report->size, error);
    *picture = sent && format == FORMAT_RAW ? expand_runs(sent, pixels * PIXEL_SIZE, error)
                                            : g_steal_pointer(&sent);
    return *picture;
}

bool peer_tell(const Peer *peer, Sandbox *sandbox, uint32_t type, const void *payload, size_t size,
               Wait wait, GError **error)
{
    g_autoptr(Conversation) link = peer_ask(peer, sandbox, type, payload, size, wait, error);
    return peer_expect(peer, link, MESSAGE_OK, &(Frame){0}, error);
}

static bool record_in(const Peer *peer, const ControlCall *call, const char *folder, GError **error)
{
    auto_buffer payload = {0};
    buffer_put_string(&payload, folder);
    return peer_tell(peer, call->sandbox, DESKTOP_RECORD, payload.data, payload.length, call->wait,
                     error);
}

bool peer_start_recording(const Peer *peer, const ControlCall *call, GError **error)
{
    static const Field fields[] = {{"folder", read_string, .required = true}, {0}};
    g_autofree char *folder = NULL;
    return fields_read(fields, call->arguments, &folder, error) &&
           (*folder || fail(error, ERROR_INVALID, "folder: it is empty")) &&
           record_in(peer, call, folder, error);
}

bool peer_stop_recording(const Peer *peer, const ControlCall *call, GError **error)
{
    return fields_read((Field[]){{0}}, call->arguments, NULL, error) &&
           record_in(peer, call, "", error);
}

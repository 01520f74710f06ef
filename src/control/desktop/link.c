#include "control/desktop/link.h"

#include <errno.h>

#include "wire/fd.h"

enum {
    PATIENCE_MS = 30000,
    PATIENCE_PER_EVENT_MS = 10,
    PIXEL_SIZE = 3,
    PIXELS_MAX = 16 << 20,
    WINDOW_SIZE_MAX = 4096,
};

static bool fail_gone(GError **error)
{
    return fail(error, ERROR_GUEST,
                "the desktop has crashed, or was never started; `hutch logs` may say why, and "
                "`hutch stop` and `hutch start` bring it back");
}

static bool fail_transfer(GError **error)
{
    return errno == ECONNRESET || errno == EPIPE ? fail_gone(error)
                                                 : fail_errno(error, "no answer from the desktop");
}

static Conversation *link_open(Sandbox *sandbox, Buffer *request, Wait wait, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(Conversation) link =
        conversation_open(sandbox, REQUEST_CONNECT, process_request_members,
                          &(ProcessRequest){.first = DESKTOP_PORT}, wait, error);
    if (!link)
        return NULL;
    if (conversation_expect(link, MESSAGE_OK, NULL, &refusal))
        return channel_send(&link->channel, request) || fail_transfer(error)
                   ? g_steal_pointer(&link)
                   : NULL;
    if (error_kind(refusal) == ERROR_CONFLICT)
        fail_gone(error);
    else
        g_propagate_error(error, g_steal_pointer(&refusal));
    return NULL;
}

static Conversation *link_ask(Sandbox *sandbox, DesktopMessage type, const void *payload,
                              size_t size, Wait wait, GError **error)
{
    auto_buffer request = {0};
    frame_put(&request, type, payload, size);
    return link_open(sandbox, &request, wait_at_most(wait, PATIENCE_MS), error);
}

/* As conversation_next(), where a hang-up is the desktop's and not the sandbox's. */
static bool link_next(Conversation *link, Frame *frame, GError **error)
{
    g_autoptr(GError) failure = NULL;
    *frame = (Frame){0};
    if (conversation_next(link, frame, &failure))
        return true;
    if (!frame->type && error_kind(failure) == ERROR_GUEST)
        return fail_gone(error);
    if (error_kind(failure) == ERROR_TIMEOUT)
        return fail(error, ERROR_TIMEOUT, "the desktop does not answer; its X server may hang");
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool link_expect(Conversation *link, uint32_t type, Frame *frame, GError **error)
{
    return link && link_next(link, frame, error) && (frame->type == type || fail_protocol(error));
}

static GBytes *read_bytes_of(Channel *channel, size_t size, GError **error)
{
    g_autofree uint8_t *data = g_malloc(size);
    Reader early = channel_unread(channel);
    for (size_t done = reader_take(&early, data, size); done < size;) {
        ssize_t got = fd_read(channel->fd, data + done, size - done, channel->wait);
        if (got <= 0) {
            errno = got ? errno : ECONNRESET;
            fail_transfer(error);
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

static bool receive_picture(Channel *channel, const Report *report, Format format, GBytes **picture,
                            GError **error)
{
    uint64_t pixels = (uint64_t)report->width * report->height;
    if (!pixels || pixels > PIXELS_MAX || !report->size || report->size > PIXELS_MAX * 4)
        return fail_protocol(error);
    g_autoptr(GBytes) sent = read_bytes_of(channel, report->size, error);
    *picture = sent && format == FORMAT_RAW ? expand_runs(sent, pixels * PIXEL_SIZE, error)
                                            : g_steal_pointer(&sent);
    return *picture;
}

bool link_act(Sandbox *sandbox, const Act *act, const Script *script, Report *report,
              GBytes **picture, Wait wait, GError **error)
{
    const GArray *events = script->events;
    auto_buffer request = {0};
    record_put(&request, DESKTOP_ACT, act_members, act);
    frame_put(&request, DESKTOP_EVENTS, events->data, events->len * sizeof(InputEvent));
    wait = wait_at_most(wait, PATIENCE_MS + act->timeout + script_duration(script) +
                                  (int64_t)events->len * PATIENCE_PER_EVENT_MS);
    g_autoptr(Conversation) link = link_open(sandbox, &request, wait, error);
    Frame frame;
    if (!link_expect(link, DESKTOP_REPORT, &frame, error))
        return false;
    if (!record_get(frame.payload, report_members, report))
        return fail_protocol(error);
    return act->format == FORMAT_NONE ||
           receive_picture(&link->channel, report, act->format, picture, error);
}

bool link_tell(Sandbox *sandbox, DesktopMessage type, const void *payload, size_t size, Wait wait,
               GError **error)
{
    g_autoptr(Conversation) link = link_ask(sandbox, type, payload, size, wait, error);
    return link_expect(link, MESSAGE_OK, &(Frame){0}, error);
}

json_t *link_clipboard(Sandbox *sandbox, Wait wait, GError **error)
{
    g_autoptr(Conversation) link = link_ask(sandbox, DESKTOP_READ_CLIPBOARD, NULL, 0, wait, error);
    Frame frame;
    return link_expect(link, MESSAGE_DATA, &frame, error)
               ? json_from_bytes(frame.payload.data, frame.payload.left)
               : NULL;
}

static json_t *window_to_json(const Window *window)
{
    const Rectangle *place = &window->place;
    return json_pack("{s:I, s:o, s:o, s:I, s:i, s:i, s:i, s:i, s:b, s:b}", "id",
                     (json_int_t)window->id, "title", json_from_text(window->title), "application",
                     json_from_text(window->application), "pid", (json_int_t)window->pid, "x",
                     place->x, "y", place->y, "width", place->width, "height", place->height,
                     "focused", window->focused, "minimized", window->minimized);
}

json_t *link_windows(Sandbox *sandbox, Wait wait, GError **error)
{
    g_autoptr(Conversation) link = link_ask(sandbox, DESKTOP_LIST_WINDOWS, NULL, 0, wait, error);
    json_auto_t *windows = json_array();
    for (Frame frame; link && link_next(link, &frame, error);) {
        Window window;
        if (frame.type == MESSAGE_END)
            return g_steal_pointer(&windows);
        if (frame.type != DESKTOP_WINDOW || frame.size > WINDOW_SIZE_MAX ||
            json_array_size(windows) == WINDOWS_MAX ||
            !record_get(frame.payload, window_members, &window)) {
            fail_protocol(error);
            break;
        }
        json_array_append_new(windows, window_to_json(&window));
    }
    return NULL;
}

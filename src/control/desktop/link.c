#include "control/desktop/link.h"

enum {
    PATIENCE_PER_EVENT_MS = 10,
    WINDOW_SIZE_MAX = 4096,
};

const Peer desktop_peer = {"desktop", DESKTOP_PORT, "its X server may hang"};

bool link_act(Sandbox *sandbox, const Act *act, const Script *script, Report *report,
              GBytes **picture, Wait wait, GError **error)
{
    const GArray *events = script->events;
    auto_buffer request = {0};
    record_put(&request, DESKTOP_ACT, act_members, act);
    frame_put(&request, DESKTOP_EVENTS, events->data, events->len * sizeof(InputEvent));
    wait = wait_at_most(wait, PEER_PATIENCE_MS + act->timeout + script_duration(script) +
                                  (int64_t)events->len * PATIENCE_PER_EVENT_MS);
    g_autoptr(Conversation) link = peer_open(&desktop_peer, sandbox, &request, wait, error);
    Frame frame;
    if (!peer_expect(&desktop_peer, link, DESKTOP_REPORT, &frame, error))
        return false;
    if (!record_get(frame.payload, report_members, report))
        return fail_protocol(error);
    return act->format == FORMAT_NONE ||
           peer_receive_picture(&desktop_peer, link, report, act->format, picture, error);
}

json_t *link_clipboard(Sandbox *sandbox, Wait wait, GError **error)
{
    g_autoptr(Conversation) link =
        peer_ask(&desktop_peer, sandbox, DESKTOP_READ_CLIPBOARD, NULL, 0, wait, error);
    Frame frame;
    return peer_expect(&desktop_peer, link, MESSAGE_DATA, &frame, error)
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
    g_autoptr(Conversation) link =
        peer_ask(&desktop_peer, sandbox, DESKTOP_LIST_WINDOWS, NULL, 0, wait, error);
    json_auto_t *windows = json_array();
    for (Frame frame; link && peer_next(&desktop_peer, link, &frame, error);) {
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

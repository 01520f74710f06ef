#include "control/desktop/program/clipboard.h"

#include <errno.h>

void clipboard_write(Desktop *desktop, Reader text)
{
    buffer_clear(&desktop->clipboard);
    buffer_put(&desktop->clipboard, text.data, text.left);
    xcb_set_selection_owner(desktop->x, desktop->window, desktop->atoms[ATOM_CLIPBOARD],
                            XCB_CURRENT_TIME);
}

void clipboard_answer(Desktop *desktop, const xcb_selection_request_event_t *request)
{
    const xcb_atom_t *atoms = desktop->atoms;
    const xcb_atom_t targets[] = {atoms[ATOM_TARGETS], atoms[ATOM_UTF8], atoms[ATOM_PLAIN_TEXT]};
    xcb_atom_t target = request->target;
    xcb_atom_t property = request->property ?: target;
    if (target == atoms[ATOM_TARGETS])
        xcb_change_property(desktop->x, XCB_PROP_MODE_REPLACE, request->requestor, property,
                            XCB_ATOM_ATOM, 32, COUNT(targets), targets);
    else if (target == atoms[ATOM_UTF8] || target == atoms[ATOM_PLAIN_TEXT])
        xcb_change_property(desktop->x, XCB_PROP_MODE_REPLACE, request->requestor, property, target,
                            8, desktop->clipboard.length, desktop->clipboard.data);
    else
        property = XCB_NONE;
    union {
        xcb_selection_notify_event_t event;
        char bytes[32];
    } answer = {.bytes = {0}};
    answer.event = (xcb_selection_notify_event_t){XCB_SELECTION_NOTIFY,
                                                  .time = request->time,
                                                  request->requestor,
                                                  request->selection,
                                                  target,
                                                  property};
    xcb_send_event(desktop->x, false, request->requestor, XCB_EVENT_MASK_NO_EVENT, answer.bytes);
}

static bool is_answer(const Desktop *desktop, const xcb_generic_event_t *event)
{
    return event_type(event) == XCB_SELECTION_NOTIFY &&
           ((const xcb_selection_notify_event_t *)event)->selection ==
               desktop->atoms[ATOM_CLIPBOARD];
}

static bool is_piece(const Desktop *desktop, const xcb_generic_event_t *event)
{
    const xcb_property_notify_event_t *change = (const xcb_property_notify_event_t *)event;
    return event_type(event) == XCB_PROPERTY_NOTIFY && change->state == XCB_PROPERTY_NEW_VALUE &&
           change->atom == desktop->atoms[ATOM_CLIPBOARD];
}

/* Long text comes in pieces, each once the one before is deleted, and the last is empty. All are
 * read even past the limit, or their sender would go on at the next reading. */
bool clipboard_read(Desktop *desktop, Buffer *text)
{
    xcb_atom_t name = desktop->atoms[ATOM_CLIPBOARD];
    xcb_convert_selection(desktop->x, desktop->window, name, desktop->atoms[ATOM_UTF8], name,
                          XCB_CURRENT_TIME);
    int64_t deadline = now_ms() + PATIENCE_MS;
    size_t total = 0;
    for (EventFilter *next = is_answer; next;) {
        if (!desktop_await(desktop, next, deadline - now_ms()))
            return refuse(desktop, EBUSY,
                          "the application that holds the clipboard does not answer");
        auto_free xcb_get_property_reply_t *piece =
            desktop_require(property_get(desktop, desktop->window, name, CLIPBOARD_MAX));
        xcb_delete_property(desktop->x, desktop->window, name);
        bool announces = piece->type == desktop->atoms[ATOM_INCR];
        size_t size = announces ? 0 : xcb_get_property_value_length(piece);
        total += size + piece->bytes_after;
        if (total <= CLIPBOARD_MAX)
            buffer_put(text, xcb_get_property_value(piece), size);
        next = announces || (next == is_piece && size) ? is_piece : NULL;
    }
    return total <= CLIPBOARD_MAX || refuse(desktop, E2BIG, "the clipboard holds more than 1 MiB");
}

#include "control/desktop/program/windows.h"

#include <errno.h>
#include <string.h>

enum {
    TEXT_MAX = 1024,
    MANAGER_PATIENCE_MS = 1000,
    MOMENT_MS = 250,
    FROM_A_PAGER = 2, /* as a request's source, which the manager takes for the user's wish */
};

typedef struct {
    char bytes[TEXT_MAX + 2];
} Text;

static Text read_text(Desktop *desktop, xcb_window_t window, xcb_atom_t name)
{
    Text text = {0};
    auto_free xcb_get_property_reply_t *property = property_get(desktop, window, name, TEXT_MAX);
    if (property)
        memcpy(text.bytes, xcb_get_property_value(property),
               xcb_get_property_value_length(property));
    return text;
}

static uint32_t read_number(Desktop *desktop, xcb_window_t window, AtomName name)
{
    auto_free xcb_get_property_reply_t *property =
        property_get(desktop, window, desktop->atoms[name], sizeof(uint32_t));
    return property_item(property, 0);
}

/* Without the shadow that it draws around itself. False if it has gone. */
static bool locate(Desktop *desktop, xcb_window_t window, Rectangle *place)
{
    xcb_connection_t *x = desktop->x;
    auto_free xcb_get_geometry_reply_t *size =
        xcb_get_geometry_reply(x, xcb_get_geometry(x, window), NULL);
    auto_free xcb_translate_coordinates_reply_t *corner = xcb_translate_coordinates_reply(
        x, xcb_translate_coordinates(x, window, desktop->root, 0, 0), NULL);
    auto_free xcb_get_property_reply_t *shadow =
        property_get(desktop, window, desktop->atoms[ATOM_SHADOW], 4 * sizeof(uint32_t));
    if (!size || !corner)
        return false;
    uint16_t left = property_item(shadow, 0), right = property_item(shadow, 1);
    uint16_t top = property_item(shadow, 2), bottom = property_item(shadow, 3);
    *place = (Rectangle){corner->dst_x + left, corner->dst_y + top, size->width - left - right,
                         size->height - top - bottom};
    return true;
}

static void describe(Desktop *desktop, xcb_window_t id, Buffer *frames)
{
    Text title = read_text(desktop, id, desktop->atoms[ATOM_NAME]);
    if (!*title.bytes)
        title = read_text(desktop, id, XCB_ATOM_WM_NAME);
    Text names = read_text(desktop, id, XCB_ATOM_WM_CLASS); /* the instance's, then the class's */
    Window window = {
        .id = id,
        .pid = read_number(desktop, id, ATOM_PID),
        .title = title.bytes,
        .application = names.bytes + strlen(names.bytes) + 1,
        .focused = read_number(desktop, desktop->root, ATOM_ACTIVE_WINDOW) == id,
        .minimized = property_has(desktop, id, ATOM_STATE, ATOM_HIDDEN),
    };
    if (locate(desktop, id, &window.place))
        record_put(frames, DESKTOP_WINDOW, window_members, &window);
}

void windows_list(Desktop *desktop, Buffer *frames)
{
    auto_free xcb_get_property_reply_t *list = desktop_require(property_get(
        desktop, desktop->root, desktop->atoms[ATOM_CLIENT_LIST], WINDOWS_MAX * sizeof(uint32_t)));
    for (size_t i = list->value_len; i > 0; i--)
        describe(desktop, property_item(list, i - 1), frames);
}

static void send_message(Desktop *desktop, xcb_window_t to, uint32_t mask, xcb_window_t about,
                         AtomName type, xcb_client_message_data_t data)
{
    xcb_client_message_event_t message = {XCB_CLIENT_MESSAGE,   32,  0, about,
                                          desktop->atoms[type], data};
    xcb_send_event(desktop->x, false, to, mask, (const char *)&message);
}

bool windows_focus(Desktop *desktop, xcb_window_t window)
{
    if (!locate(desktop, window, &(Rectangle){0}))
        return refuse(desktop, ESRCH, "there is no window %u; it may have been closed", window);
    send_message(desktop, desktop->root, XCB_EVENT_MASK_SUBSTRUCTURE_REDIRECT, window,
                 ATOM_ACTIVE_WINDOW, (xcb_client_message_data_t){.data32 = {FROM_A_PAGER}});
    windows_await_manager(desktop);
    return true;
}

static bool is_version(const Desktop *desktop, const xcb_generic_event_t *event)
{
    return event_type(event) == XCB_SELECTION_NOTIFY &&
           ((const xcb_selection_notify_event_t *)event)->selection == desktop->atoms[ATOM_MANAGER];
}

/* Every manager answers a question for its version. It is asked twice, since it may read input from
 * another connection, later in the same turn of its loop. */
void windows_await_manager(Desktop *desktop)
{
    const xcb_atom_t *atoms = desktop->atoms;
    for (int turn = 0; turn < 2; turn++) {
        xcb_convert_selection(desktop->x, desktop->window, atoms[ATOM_MANAGER], atoms[ATOM_VERSION],
                              atoms[ATOM_VERSION], XCB_CURRENT_TIME);
        desktop_await(desktop, is_version, MANAGER_PATIENCE_MS);
    }
}

/* The window with the focus, or the one around it, that answers pings; or none. */
static xcb_window_t find_pingable(Desktop *desktop)
{
    xcb_connection_t *x = desktop->x;
    auto_free xcb_get_input_focus_reply_t *focus =
        desktop_require(xcb_get_input_focus_reply(x, xcb_get_input_focus(x), NULL));
    xcb_window_t window = focus->focus;
    while (window && !property_has(desktop, window, ATOM_PROTOCOLS, ATOM_PING)) {
        auto_free xcb_query_tree_reply_t *tree =
            xcb_query_tree_reply(x, xcb_query_tree(x, window), NULL);
        window = tree ? tree->parent : XCB_NONE;
    }
    return window;
}

static bool is_pong(const Desktop *desktop, const xcb_generic_event_t *event)
{
    const uint32_t *data = ((const xcb_client_message_event_t *)event)->data.data32;
    return event_type(event) == XCB_CLIENT_MESSAGE && data[0] == desktop->atoms[ATOM_PING] &&
           data[1] == desktop->pings;
}

bool windows_await_focused(Desktop *desktop)
{
    xcb_window_t window = find_pingable(desktop);
    if (!window) {
        windows_await_manager(desktop);
        desktop_await(desktop, NULL, MOMENT_MS);
        return !desktop_is_abandoned(desktop);
    }
    send_message(desktop, window, XCB_EVENT_MASK_NO_EVENT, window, ATOM_PROTOCOLS,
                 (xcb_client_message_data_t){
                     .data32 = {desktop->atoms[ATOM_PING], ++desktop->pings, window}});
    return desktop_await(desktop, is_pong, PATIENCE_MS);
}

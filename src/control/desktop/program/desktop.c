#include "control/desktop/program/desktop.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "control/desktop/program/clipboard.h"

enum {
    RETRY_MS = 5
};

static const char *const atom_names[ATOM_COUNT] = {
    [ATOM_ACTIVE_WINDOW] = "_NET_ACTIVE_WINDOW",
    [ATOM_CLIENT_LIST] = "_NET_CLIENT_LIST_STACKING",
    [ATOM_CLIPBOARD] = "CLIPBOARD",
    [ATOM_HIDDEN] = "_NET_WM_STATE_HIDDEN",
    [ATOM_INCR] = "INCR",
    [ATOM_LAUNCH] = "_NET_STARTUP_INFO_BEGIN",
    [ATOM_MANAGER] = "WM_S0",
    [ATOM_NAME] = "_NET_WM_NAME",
    [ATOM_PID] = "_NET_WM_PID",
    [ATOM_PING] = "_NET_WM_PING",
    [ATOM_PLAIN_TEXT] = "text/plain;charset=utf-8",
    [ATOM_PROTOCOLS] = "WM_PROTOCOLS",
    [ATOM_SHADOW] = "_GTK_FRAME_EXTENTS",
    [ATOM_STATE] = "_NET_WM_STATE",
    [ATOM_TARGETS] = "TARGETS",
    [ATOM_UTF8] = "UTF8_STRING",
    [ATOM_VERSION] = "VERSION",
};

/* xcb_connect() would bring in the resolver, which cannot be linked statically. */
static int dial(const char *display)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/tmp/.X11-unix/X%ld",
             strtol(display + 1, NULL, 10));
    Wait wait = wait_at_most(WAIT_FOREVER, PATIENCE_MS);
    do {
        auto_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return fd_steal(&fd);
    } while (wait_sleep(wait, RETRY_MS));
    return -1;
}

bool desktop_open(Desktop *desktop)
{
    const char *display = getenv("DISPLAY");
    int fd = display && *display == ':' ? dial(display) : -1;
    if (fd < 0)
        return false;
    xcb_connection_t *x = desktop->x = xcb_connect_to_fd(fd, NULL);
    if (xcb_connection_has_error(x))
        return false;
    desktop->root = xcb_setup_roots_iterator(xcb_get_setup(x)).data->root;
    desktop->window = xcb_generate_id(x);
    xcb_create_window(x, 0, desktop->window, desktop->root, 0, 0, 1, 1, 0,
                      XCB_WINDOW_CLASS_INPUT_ONLY, XCB_COPY_FROM_PARENT, XCB_CW_EVENT_MASK,
                      &(uint32_t){XCB_EVENT_MASK_PROPERTY_CHANGE});
    /* Answers to pings, and news of launches, are sent to the root. */
    xcb_change_window_attributes(
        x, desktop->root, XCB_CW_EVENT_MASK,
        &(uint32_t){XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY | XCB_EVENT_MASK_PROPERTY_CHANGE});
    for (AtomName name = 0; name < ATOM_COUNT; name++) {
        const char *text = atom_names[name];
        auto_free xcb_intern_atom_reply_t *reply = desktop_require(
            xcb_intern_atom_reply(x, xcb_intern_atom(x, false, strlen(text), text), NULL));
        desktop->atoms[name] = reply->atom;
    }
    return true;
}

/* With success, since a restart would not bring the server back. */
static _Noreturn void leave(void)
{
    errx(EXIT_SUCCESS, "the X server has gone");
}

void *desktop_require(void *reply)
{
    if (!reply)
        leave();
    return reply;
}

/* A launcher says "new: ...", and the application "remove: ..." once it shows a window. */
static void note_launch(Desktop *desktop, const xcb_client_message_event_t *message)
{
    if (message->type != desktop->atoms[ATOM_LAUNCH])
        return;
    if (memcmp(message->data.data8, "new:", strlen("new:")) == 0)
        desktop->launching_until = now_ms() + PATIENCE_MS;
    if (memcmp(message->data.data8, "remove:", strlen("remove:")) == 0)
        desktop->launching_until = 0;
}

bool desktop_serve(Desktop *desktop, EventFilter *filter, int64_t deadline, struct pollfd other)
{
    for (;;) {
        xcb_flush(desktop->x);
        auto_free xcb_generic_event_t *event = xcb_poll_for_event(desktop->x);
        if (xcb_connection_has_error(desktop->x))
            leave();
        if (event && event_type(event) == XCB_SELECTION_REQUEST)
            clipboard_answer(desktop, (xcb_selection_request_event_t *)event);
        if (event && event_type(event) == XCB_CLIENT_MESSAGE)
            note_launch(desktop, (xcb_client_message_event_t *)event);
        if (event && filter && filter(desktop, event))
            return true;
        struct pollfd waits[] = {other, {xcb_get_file_descriptor(desktop->x), POLLIN}};
        poll(waits, COUNT(waits), event ? 0 : poll_timeout(deadline));
        if (waits[0].revents || now_ms() >= deadline)
            return false;
    }
}

bool desktop_await(Desktop *desktop, EventFilter *filter, int64_t ms)
{
    return desktop_serve(desktop, filter, now_ms() + ms,
                         (struct pollfd){desktop->caller.fd, POLLRDHUP});
}

bool desktop_is_abandoned(const Desktop *desktop)
{
    return poll(&(struct pollfd){desktop->caller.fd, POLLRDHUP}, 1, 0) > 0;
}

xcb_get_property_reply_t *property_get(Desktop *desktop, xcb_window_t window, xcb_atom_t name,
                                       uint32_t size)
{
    xcb_get_property_cookie_t cookie =
        xcb_get_property(desktop->x, false, window, name, XCB_ATOM_ANY, 0, size / 4);
    return xcb_get_property_reply(desktop->x, cookie, NULL);
}

uint32_t property_item(const xcb_get_property_reply_t *property, size_t index)
{
    bool has_item = property && property->format == 32 && index < property->value_len;
    return has_item ? ((const uint32_t *)xcb_get_property_value(property))[index] : 0;
}

bool property_has(Desktop *desktop, xcb_window_t window, AtomName name, AtomName item)
{
    auto_free xcb_get_property_reply_t *list =
        property_get(desktop, window, desktop->atoms[name], 256);
    for (size_t i = 0; property_item(list, i); i++)
        if (property_item(list, i) == desktop->atoms[item])
            return true;
    return false;
}

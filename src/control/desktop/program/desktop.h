/* hutch-desktop's connection to the X server, and all else that it keeps between requests. It has
 * one thread, and serves one request at a time. */
#pragma once

#include <poll.h>
#include <xcb/xcb.h>

#include "control/desktop/protocol.h"
#include "wire/channel.h"
#include "wire/fd.h"

enum {
    PATIENCE_MS = 10000, /* with an application or a caller */
    SPARE_KEYS = 48,
};

typedef enum {
    ATOM_ACTIVE_WINDOW,
    ATOM_CLIENT_LIST,
    ATOM_CLIPBOARD,
    ATOM_HIDDEN,
    ATOM_INCR,
    ATOM_LAUNCH,
    ATOM_MANAGER,
    ATOM_NAME,
    ATOM_PID,
    ATOM_PING,
    ATOM_PLAIN_TEXT,
    ATOM_PROTOCOLS,
    ATOM_SHADOW,
    ATOM_STATE,
    ATOM_TARGETS,
    ATOM_UTF8,
    ATOM_VERSION,
    ATOM_COUNT,
} AtomName;

typedef struct {
    const uint32_t *pixels; /* 0xXXRRGGBB */
    int32_t width, height, stride;
} Image;

typedef struct {
    xcb_connection_t *x;
    xcb_window_t root, window; /* the second is our own, and never shown */
    xcb_atom_t atoms[ATOM_COUNT];
    Channel caller; /* its `fd` is -1 between requests */
    Buffer failure; /* the FAILED frame for this request */

    /* screen.c */
    Image screen;
    uint32_t segment, damage;
    uint8_t damage_event;
    int64_t launching_until; /* an application has been started, and has no window yet */

    /* keyboard.c and input.c */
    uint64_t spares_in_flight; /* a bit for each whose last press may not have been read yet */
    uint32_t pings;
    bool focus_may_move;
    int64_t pressed_at; /* when the server had the last press of a button */

    Buffer clipboard;

    /* recording.c */
    int folder, log;
    unsigned pictures;
    int64_t began;

    Buffer scaled, rows, picture; /* kept, as fresh pages would cost more than the work */
} Desktop;

/* Waits for the server that $DISPLAY names to start. */
bool desktop_open(Desktop *desktop);

/* `return refuse(desktop, EINVAL, "...")`. Every function here that fails has said why in this way.
 */
#define refuse(desktop, ...) (put_failure(&(desktop)->failure, __VA_ARGS__), false)

/* Says whether an event is the awaited one. */
typedef bool EventFilter(const Desktop *desktop, const xcb_generic_event_t *event);

static inline uint8_t event_type(const xcb_generic_event_t *event)
{
    return event->response_type & 0x7f; /* the top bit tells that a client sent it */
}

/* Handles events until one passes `filter`, which may be NULL. False if the deadline comes first,
 * or `other` is ready. The program ends if the server has. */
bool desktop_serve(Desktop *desktop, EventFilter *filter, int64_t deadline, struct pollfd other);

/* The same, which the caller's hang-up cuts short. */
bool desktop_await(Desktop *desktop, EventFilter *filter, int64_t ms);
bool desktop_is_abandoned(const Desktop *desktop);

/* Ends the program if there is no reply, which for our own windows means that the server has gone.
 */
void *desktop_require(void *reply);

/* At most `size` bytes of a property. NULL if the window has gone. */
xcb_get_property_reply_t *property_get(Desktop *desktop, xcb_window_t window, xcb_atom_t name,
                                       uint32_t size);

/* For a property that is a list of numbers. 0 where it has no such item. */
uint32_t property_item(const xcb_get_property_reply_t *property, size_t index);
bool property_has(Desktop *desktop, xcb_window_t window, AtomName name, AtomName item);

#include "control/desktop/program/input.h"

#include <X11/keysym.h>
#include <errno.h>
#include <xcb/xtest.h>

#include "control/desktop/program/keyboard.h"
#include "control/desktop/program/screen.h"
#include "control/desktop/program/windows.h"

enum {
    BUTTONS = 9,
    WHEEL_FIRST = 4,
    WHEEL_LAST = 7,
    PRESS_GAP_MS = 3,
    BUTTON_MASKS = XCB_BUTTON_MASK_1 | XCB_BUTTON_MASK_2 | XCB_BUTTON_MASK_3,
};

/* The cell of `to` that holds the middle of a cell of `from`. */
static int32_t convert(int32_t cell, int32_t from, int32_t to)
{
    return (int32_t)((2 * (int64_t)cell + 1) * to / (2 * (int64_t)from));
}

bool input_place(Desktop *desktop, InputEvent *events, size_t count, uint32_t space)
{
    const Image *screen = &desktop->screen;
    int32_t width = scaled_length(screen->width, space);
    int32_t height = scaled_length(screen->height, space);
    for (InputEvent *event = events; event < events + count; event++) {
        if (event->kind != INPUT_MOVE)
            continue;
        if (event->first < 0 || event->first >= width || event->second < 0 ||
            event->second >= height)
            return refuse(desktop, EINVAL,
                          "(%d, %d) is off the screen, which goes from (0, 0) to (%d, %d)",
                          event->first, event->second, width - 1, height - 1);
        event->first = convert(event->first, width, screen->width);
        event->second = convert(event->second, height, screen->height);
    }
    return true;
}

static xcb_query_pointer_reply_t query_pointer(Desktop *desktop)
{
    auto_free xcb_query_pointer_reply_t *reply = desktop_require(
        xcb_query_pointer_reply(desktop->x, xcb_query_pointer(desktop->x, desktop->root), NULL));
    return *reply;
}

void input_describe(Desktop *desktop, uint32_t space, Report *report)
{
    const Image *screen = &desktop->screen;
    xcb_query_pointer_reply_t pointer = query_pointer(desktop);
    KeySet keys = keyboard_held(desktop);
    int32_t width = scaled_length(screen->width, space);
    int32_t height = scaled_length(screen->height, space);
    report->screen_width = width;
    report->screen_height = height;
    report->pointer_x = convert(pointer.root_x, screen->width, width);
    report->pointer_y = convert(pointer.root_y, screen->height, height);
    report->held = __builtin_popcount(pointer.mask & BUTTON_MASKS);
    for (size_t i = 0; i < sizeof keys.bits; i++)
        report->held += __builtin_popcount(keys.bits[i]);
}

/* The server drops the release of a button that is not down. */
void input_release_all(Desktop *desktop)
{
    KeySet keys = keyboard_held(desktop);
    for (unsigned code = 0; code < 256; code++)
        if (key_is_in(&keys, code))
            fake_input(desktop, XCB_KEY_RELEASE, code);
    for (unsigned button = 1; button <= BUTTONS; button++)
        fake_input(desktop, XCB_BUTTON_RELEASE, button);
}

/* Returns how many of the events were a run of text, or 0 on failure. */
static size_t send_text(Desktop *desktop, Keymap *keymap, const InputEvent *events, size_t count)
{
    static const InputEvent caps_lock = {INPUT_TYPE, XK_Caps_Lock};
    bool locked = query_pointer(desktop).mask & XCB_MOD_MASK_LOCK;
    bool sent = !locked || keyboard_send(desktop, keymap, &caps_lock, 1);
    size_t done = 0;
    for (; sent && done < count && events[done].kind == INPUT_TYPE; done++)
        sent = keyboard_send(desktop, keymap, events + done, count - done);
    return (!locked || keyboard_send(desktop, keymap, &caps_lock, 1)) && sent ? done : 0;
}

static size_t send_keys(Desktop *desktop, Keymap *keymap, const InputEvent *events, size_t count)
{
    bool is_release = events->kind == INPUT_KEY && !events->second;
    /* Keys that follow a click or a shortcut are meant for the window that it brings up. */
    if (desktop->focus_may_move && !is_release)
        windows_await_manager(desktop);
    desktop->focus_may_move = is_release;
    if (!keymap->layout)
        keymap_load(desktop, keymap);
    return events->kind == INPUT_TYPE ? send_text(desktop, keymap, events, count)
                                      : keyboard_send(desktop, keymap, events, count);
}

/* Chromium takes presses that the server has stamped with one millisecond for one press, and so for
 * no double click. */
static void press_button(Desktop *desktop, uint8_t button)
{
    desktop_await(desktop, NULL, desktop->pressed_at + PRESS_GAP_MS - now_ms());
    fake_input(desktop, XCB_BUTTON_PRESS, button);
    query_pointer(desktop);
    desktop->pressed_at = now_ms();
}

static void send_button(Desktop *desktop, uint8_t button, bool down)
{
    if (down && (button < WHEEL_FIRST || button > WHEEL_LAST))
        press_button(desktop, button);
    else
        fake_input(desktop, down ? XCB_BUTTON_PRESS : XCB_BUTTON_RELEASE, button);
    desktop->focus_may_move = true;
}

/* Returns how many of the events it has sent, or 0 on failure. */
static size_t send_some(Desktop *desktop, Keymap *keymap, const InputEvent *events, size_t count)
{
    switch (events->kind) {
    case INPUT_MOVE:
        xcb_test_fake_input(desktop->x, XCB_MOTION_NOTIFY, 0, XCB_CURRENT_TIME, desktop->root,
                            (int16_t)events->first, (int16_t)events->second, 0);
        return 1;
    case INPUT_BUTTON:
        send_button(desktop, events->first, events->second);
        return 1;
    case INPUT_PAUSE:
        desktop_await(desktop, NULL, events->first);
        return !desktop_is_abandoned(desktop);
    default:
        return send_keys(desktop, keymap, events, count);
    }
}

bool input_send(Desktop *desktop, const InputEvent *events, size_t count)
{
    auto_keymap keymap = {0};
    for (size_t done = 0, sent; done < count; done += sent)
        if (!(sent = send_some(desktop, &keymap, events + done, count - done)))
            return false;
    return true;
}

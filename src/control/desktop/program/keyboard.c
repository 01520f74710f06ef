#include "control/desktop/program/keyboard.h"

#include <X11/keysym.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xcb/xtest.h>

#include "control/desktop/program/windows.h"

/* The spares are in one run, since each request to change the map has every application reload it.
 */
enum {
    FIRST_KEY = 8,
    FIRST_SPARE = 256 - SPARE_KEYS,
};

typedef struct {
    xcb_keycode_t code; /* 0 if there is none */
    bool shifted;
} Key;

void fake_input(Desktop *desktop, uint8_t type, uint8_t detail)
{
    xcb_test_fake_input(desktop->x, type, detail, XCB_CURRENT_TIME, XCB_NONE, 0, 0, 0);
}

KeySet keyboard_held(Desktop *desktop)
{
    auto_free xcb_query_keymap_reply_t *reply =
        desktop_require(xcb_query_keymap_reply(desktop->x, xcb_query_keymap(desktop->x), NULL));
    KeySet held;
    memcpy(held.bits, reply->keys, sizeof held.bits);
    return held;
}

static xcb_keysym_t keysym_at(const Keymap *keymap, unsigned code, unsigned level)
{
    const xcb_keysym_t *keysyms = xcb_get_keyboard_mapping_keysyms(keymap->layout);
    return keysyms[(code - FIRST_KEY) * keymap->layout->keysyms_per_keycode + level];
}

void keymap_load(Desktop *desktop, Keymap *keymap)
{
    xcb_connection_t *x = desktop->x;
    keymap->layout = desktop_require(xcb_get_keyboard_mapping_reply(
        x, xcb_get_keyboard_mapping(x, FIRST_KEY, 256 - FIRST_KEY), NULL));
    for (unsigned i = 0; i < SPARE_KEYS; i++)
        keymap->spares[i] = keysym_at(keymap, FIRST_SPARE + i, 0);
}

void keymap_clear(Keymap *keymap)
{
    free(keymap->layout);
}

/* On both levels, or the server would make a capital the shifted form of its small letter. */
static void store_spares(Desktop *desktop, const Keymap *keymap)
{
    xcb_keysym_t levels[SPARE_KEYS][2];
    for (unsigned i = 0; i < SPARE_KEYS; i++)
        levels[i][0] = levels[i][1] = keymap->spares[i];
    xcb_change_keyboard_mapping(desktop->x, SPARE_KEYS, FIRST_SPARE, 2, (xcb_keysym_t *)levels);
}

void keyboard_open(Desktop *desktop)
{
    store_spares(desktop, &(Keymap){0});
}

static Key find(const Keymap *keymap, xcb_keysym_t keysym)
{
    /* Above ASCII, the second level may need Num Lock or Alt rather than Shift. */
    unsigned levels = keysym <= XK_asciitilde ? 2 : 1;
    for (unsigned level = 0; level < levels; level++)
        for (unsigned code = FIRST_KEY; code < FIRST_SPARE; code++)
            if (keysym_at(keymap, code, level) == keysym)
                return (Key){code, level == 1};
    for (unsigned i = 0; i < SPARE_KEYS; i++)
        if (keymap->spares[i] == keysym)
            return (Key){FIRST_SPARE + i};
    return (Key){0};
}

static uint64_t spare_bit(Key key)
{
    return key.code >= FIRST_SPARE ? (uint64_t)1 << (key.code - FIRST_SPARE) : 0;
}

/* The spares that must keep their meaning, after a wait for the application if that is most. */
static bool find_busy_spares(Desktop *desktop, uint64_t *busy)
{
    if (__builtin_popcountll(desktop->spares_in_flight) > SPARE_KEYS / 2) {
        if (!windows_await_focused(desktop))
            return refuse(desktop, EBUSY,
                          "the window with the focus has stopped reading keys, so only part of "
                          "the text was sent");
        desktop->spares_in_flight = 0;
    }
    KeySet held = keyboard_held(desktop);
    *busy = desktop->spares_in_flight;
    for (unsigned code = FIRST_SPARE; code < 256; code++)
        *busy |= key_is_in(&held, code) ? spare_bit((Key){code}) : 0;
    return true;
}

/* Gives spare keys to as many of the coming keysyms as there is room for. */
static bool lend_spares(Desktop *desktop, Keymap *keymap, const InputEvent *events, size_t count)
{
    uint64_t busy;
    if (!find_busy_spares(desktop, &busy))
        return false;
    for (size_t i = 0; i < count && __builtin_popcountll(busy) < SPARE_KEYS; i++) {
        if (events[i].kind != INPUT_KEY && events[i].kind != INPUT_TYPE)
            continue;
        if (!find(keymap, events[i].first).code)
            keymap->spares[__builtin_ctzll(~busy)] = events[i].first;
        busy |= spare_bit(find(keymap, events[i].first));
    }
    store_spares(desktop, keymap);
    return find(keymap, events->first).code ||
           refuse(desktop, EINVAL, "too many keys are held down; release some");
}

static void press(Desktop *desktop, const Keymap *keymap, Key key)
{
    if (key.shifted)
        fake_input(desktop, XCB_KEY_PRESS, find(keymap, XK_Shift_R).code);
    fake_input(desktop, XCB_KEY_PRESS, key.code);
}

/* The right Shift, since a caller who holds one means the left. */
static void release(Desktop *desktop, const Keymap *keymap, Key key)
{
    fake_input(desktop, XCB_KEY_RELEASE, key.code);
    if (key.shifted)
        fake_input(desktop, XCB_KEY_RELEASE, find(keymap, XK_Shift_R).code);
}

bool keyboard_send(Desktop *desktop, Keymap *keymap, const InputEvent *events, size_t count)
{
    if (!find(keymap, events->first).code && !lend_spares(desktop, keymap, events, count))
        return false;
    Key key = find(keymap, events->first);
    desktop->spares_in_flight |= spare_bit(key);
    if (events->kind == INPUT_TYPE || events->second)
        press(desktop, keymap, key);
    if (events->kind == INPUT_TYPE || !events->second)
        release(desktop, keymap, key);
    return true;
}

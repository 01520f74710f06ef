/* Presses the key for any keysym. One that the layout lacks is first put on a spare key.
 *
 * An application looks a key up when it reads the press, in the map as it is by then. So a spare
 * key gets a new meaning only once the application with the focus has read all that was sent. */
#pragma once

#include "control/desktop/program/desktop.h"

/* The server's map. */
typedef struct {
    xcb_get_keyboard_mapping_reply_t *layout;
    xcb_keysym_t spares[SPARE_KEYS];
} Keymap;

#define auto_keymap __attribute__((cleanup(keymap_clear))) Keymap

void keymap_load(Desktop *desktop, Keymap *keymap);
void keymap_clear(Keymap *keymap);

/* Takes the spare keys from the media keys that had them. */
void keyboard_open(Desktop *desktop);

/* Sends the first of `events`, which is a key's. The rest tell which keysyms will be needed next.
 */
bool keyboard_send(Desktop *desktop, Keymap *keymap, const InputEvent *events, size_t count);

/* Whether each key is down, as a bit for each. */
typedef struct {
    uint8_t bits[32];
} KeySet;

KeySet keyboard_held(Desktop *desktop);

static inline bool key_is_in(const KeySet *set, unsigned code)
{
    return set->bits[code / 8] >> code % 8 & 1;
}

/* An event of XTEST's, other than a move. */
void fake_input(Desktop *desktop, uint8_t type, uint8_t detail);

/* Keys and characters as X's keysyms. Failures are ERROR_INVALID. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    UNICODE_KEYSYMS = 0x01000000 /* plus a character above Latin-1 */
};

/* Appends the keys of a text such as "ctrl+a" to an array of uint32_t. Each is one character, or a
 * name as X, a browser or a person has it, in any case: "Return", "Page_Down", "ArrowLeft", "F5".
 */
bool chord_add(GArray *chord, const char *text, GError **error);

/* What types the character. 0 on failure. */
uint32_t keysym_typing(gunichar character, GError **error);

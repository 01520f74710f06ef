/* Keys and characters as X's keysyms. Failures are ERROR_INVALID. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* One character, or a name as X, a browser or a person has it, in any case: "a", "Return", "ctrl",
 * "Page_Down", "ArrowLeft", "F5". 0 on failure. */
uint32_t keysym_named(const char *name, GError **error);

/* What types the character. 0 on failure. */
uint32_t keysym_typing(gunichar character, GError **error);

#pragma once

#include "control/browser/program/browser.h"

/* Presses a key or a chord, such as "ctrl+shift+a", and lets it go. Keys have the desktop's names.
 */
bool keyboard_press(Tab *tab, const char *chord, GError **error);

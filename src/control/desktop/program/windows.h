/* Applications' windows, as the window manager tells of them. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Appends a WINDOW frame for each, the topmost first. */
void windows_list(Desktop *desktop, Buffer *frames);

bool windows_focus(Desktop *desktop, xcb_window_t window);

/* Gives the window manager a moment to deal with the input so far. */
void windows_await_manager(Desktop *desktop);

/* Whether the application with the focus has read the input so far, after a wait. One that cannot
 * be asked is given a moment. */
bool windows_await_focused(Desktop *desktop);

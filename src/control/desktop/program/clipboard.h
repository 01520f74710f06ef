/* The clipboard's text. In X it stays with whoever copied it, who hands it to each who pastes. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Appends the text, which is nothing if the clipboard holds none. */
bool clipboard_read(Desktop *desktop, Buffer *text);

void clipboard_write(Desktop *desktop, Reader text);
void clipboard_answer(Desktop *desktop, const xcb_selection_request_event_t *request);

/* The mouse and the keyboard. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Turns the points of `events` from `space` into the screen's. Fails if one is off it. */
bool input_place(Desktop *desktop, InputEvent *events, size_t count, uint32_t space);

/* Fails also if the caller hangs up during a pause. Keys and buttons may then be down. */
bool input_send(Desktop *desktop, const InputEvent *events, size_t count);

void input_release_all(Desktop *desktop);

/* Sets what the report says of the screen's size, the pointer and what is held. */
void input_describe(Desktop *desktop, uint32_t space, Report *report);

/* The screen's pixels, and when they change. */
#pragma once

#include "control/desktop/program/desktop.h"

/* False if the server lacks an extension that is needed, or its pixels are not of 24 bits. */
bool screen_open(Desktop *desktop);

/* Brings the size of `desktop->screen` up to date, and then its pixels. */
bool screen_measure(Desktop *desktop);
bool screen_capture(Desktop *desktop);

/* Remembers the screen as it is, for screen_await(). */
bool screen_mark(Desktop *desktop);

/* Waits as `act` says, captures the screen, and sets the report's `changed` and `settled`. */
bool screen_await(Desktop *desktop, const Act *act, Report *report);

/* A length of the screen at a scale; never 0. */
int32_t scaled_length(int32_t length, uint32_t scale);

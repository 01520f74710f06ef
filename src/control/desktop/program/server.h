/* How hutch-desktop and hutch-vr start, and take their callers one at a time. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Puts the answer in `frames`, or sends it itself. Fails by refuse(). */
typedef bool RequestHandler(Desktop *desktop, Frame *request, Buffer *frames);

/* These two end the program if they fail. */
void server_open_display(Desktop *desktop);
int server_listen(uint16_t port);

/* A non-blocking connection to a port of the loopback, or -1. */
int server_dial(uint16_t port);

/* Serves one caller, if one is waiting. */
void server_accept(Desktop *desktop, int listener, RequestHandler *serve);

/* Sends `frames`, and then the first `size` bytes of `desktop->picture`. */
bool server_send_picture(Desktop *desktop, Buffer *frames, size_t size);

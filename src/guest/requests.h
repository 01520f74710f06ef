/* Answers the first frame of a connection. */
#pragma once

#include "guest/guest.h"

/* Leaves the answer in the client's `reply`, ties the client to a command, or hands its connection
 * to a worker. */
void serve_request(Guest *guest, Client *client, const Frame *frame);

/* A connection's side of the loop: its request, its stdin, and the output that it is owed. */
#pragma once

#include "guest/guest.h"

struct pollfd client_poll(const Client *client);

/* Takes in what has come. */
void client_read(Guest *guest, Client *client, short events);

/* Sends what the socket has room for. */
void client_write(Client *client);

void client_free(Client *client);

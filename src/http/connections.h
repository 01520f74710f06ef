/* The sockets of a server's open connections. Safe between threads. */
#pragma once

#include <stdbool.h>

typedef struct Connections Connections;

/* A new connection is a stranger. Past `strangers_max` of those, unless that is 0, the oldest is
 * hung up on; so slow ones neither pile up nor keep a newcomer out. */
Connections *connections_new(unsigned strangers_max);
void connections_free(Connections *connections);

void connections_add(Connections *connections, int socket);
void connections_remove(Connections *connections, int socket);

/* Returns whether it was a stranger until now. */
bool connections_trust(Connections *connections, int socket);

/* Hangs up on all, also on those still to come, and returns once all have been removed. */
void connections_end(Connections *connections);

/* Carries a guest's TCP through libslirp. The instance exists only while there is a connection. */
#pragma once

#include "net/loop.h"
#include "net/tap.h"

enum {
    CONNECTIONS_MAX = 1024 /* one more is refused */
};

typedef struct Connections Connections;

/* Borrows `tap`. */
Connections *connections_new(Loop *loop, const Tap *tap);

/* Resets each connection, so that no program in the guest is left waiting. */
void connections_free(Connections *connections);

/* Takes a TCP segment, which it may rewrite. A SYN must have passed the filter; any other segment
 * is refused unless it belongs to a connection. */
void connections_input(Connections *connections, Packet *packet);

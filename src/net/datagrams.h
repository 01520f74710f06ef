/* Carries a guest's UDP and pings. Each flow has a connected socket, so only the peer that the
 * guest wrote to can answer. libslirp's UDP sockets would take datagrams from anyone. */
#pragma once

#include "net/loop.h"
#include "net/tap.h"

enum {
    DATAGRAM_FLOWS_MAX = 256 /* one more takes the place of the one that was idle longest */
};

typedef struct Datagrams Datagrams;

/* Borrows `tap`. */
Datagrams *datagrams_new(Loop *loop, const Tap *tap);
void datagrams_free(Datagrams *datagrams);

/* Takes a packet that the filter has admitted. */
void datagrams_input(Datagrams *datagrams, const Packet *packet);

/* The name server that a guest sees at LINK_DNS, on UDP and on TCP. */
#pragma once

#include "net/filter.h"
#include "net/loop.h"
#include "net/tap.h"

typedef struct Nameserver Nameserver;

/* Borrows `tap` and `filter`. */
Nameserver *nameserver_new(Loop *loop, const Tap *tap, Filter *filter, char *const *resolvers);
void nameserver_free(Nameserver *server);

/* Takes any TCP or UDP packet to LINK_DNS. */
void nameserver_input(Nameserver *server, const Packet *packet);

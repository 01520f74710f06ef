/* Passes a guest's DNS queries to the host's name servers, as far as its filter permits. */
#pragma once

#include "net/filter.h"
#include "net/loop.h"

enum {
    FORWARDER_PENDING_MAX = 128
};

typedef struct Forwarder Forwarder;
typedef void AnswerHandler(void *data, const Flow *flow, const uint8_t *answer, size_t size);

/* Borrows `filter`, and teaches it the addresses in each answer before `answered` is called. */
Forwarder *forwarder_new(Loop *loop, Filter *filter, char *const *resolvers,
                         AnswerHandler *answered, void *data);

/* Pending queries get no answer. */
void forwarder_free(Forwarder *forwarder);

/* Asks by the flow's protocol, UDP or TCP. Returns false if `message` is no query. Otherwise there
 * is exactly one answer, perhaps before this returns. */
bool forwarder_ask(Forwarder *forwarder, const Flow *flow, const uint8_t *message, size_t size);

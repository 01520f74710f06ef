/* A link's policy at work: which names its guest may look up, and which peers it may reach. */
#pragma once

#include "net/control.h"
#include "net/packet.h"

enum {
    FILTER_LEARNED_MAX = 4096
};

typedef struct Filter Filter;

/* Copies what it needs. A range or proxy that is not IPv4 opens nothing. `routes` is borrowed. */
Filter *filter_new(const NetLink *link, int routes);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

bool filter_admits(Filter *filter, const Flow *flow);

/* `name` is in lower case, with no dot at its end. */
bool filter_permits_name(const Filter *filter, const char *name);

/* Notes that a permitted name resolved to `address`. The FILTER_LEARNED_MAX addresses that were
 * learned or used last are always remembered. */
void filter_learn(Filter *filter, uint32_t address);

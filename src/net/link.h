/* One sandbox's link: reads its tap, and sends each frame where the filter lets it go. */
#pragma once

#include "net/control.h"
#include "net/loop.h"

typedef struct Link Link;

/* Called when the tap's device has gone. It must free the link. */
typedef void LinkLostHandler(void *data, Link *link);

/* Takes `tap`, also if it fails, which it does with errno set. Borrows `routes`. */
Link *link_new(Loop *loop, const NetLink *request, int tap, int routes, LinkLostHandler *lost,
               void *data);
void link_free(Link *link);

const char *link_id(const Link *link);

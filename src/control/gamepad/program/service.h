/* The pad's state: what is held, and over that the actions under way, the newest on top. */
#pragma once

#include "control/gamepad/program/feed.h"
#include "wire/channel.h"

enum {
    CALLERS_MAX = 64,
    FEEDS_MAX = 64,
};

typedef struct {
    Channel channel;
    bool has_asked;
    Gesture action;   /* with nothing given, unless it is under way */
    int64_t deadline; /* for its request, and then for its answer */
} Caller;

/* Zeroed, the pad is at rest and nobody is connected. */
typedef struct {
    Gesture held;
    Caller callers[CALLERS_MAX];
    Feed feeds[FEEDS_MAX];
    unsigned caller_count, feed_count;
} Service;

/* Each takes over a non-blocking socket, which it closes if there are too many. */
void service_add_caller(Service *service, int fd);
void service_add_reader(Service *service, int fd);

/* Does all that can be done without waiting. Returns when to call it again, unless one of the
 * sockets is read from or written to before that. */
int64_t service_advance(Service *service);

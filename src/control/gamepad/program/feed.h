/* The events for one program that has the device open.
 *
 * Most games read all that is there and then look at the result, so a press that came with its
 * release would be lost. A feed therefore keeps back whatever undoes a change, until the program
 * has read that change and has had a frame's time to see it. */
#pragma once

#include <stdbool.h>

#include "control/gamepad/protocol.h"

enum {
    FEED_BACKLOG_MAX = 64
};

typedef struct {
    int fd; /* owned, non-blocking */
    Pad sent;
    Pad backlog[FEED_BACKLOG_MAX];
    unsigned backlog_count;
    PadInputSet fresh; /* changes that the program may not have seen */
    int64_t read_at;   /* when it had read all that was sent; NO_DEADLINE until then */
} Feed;

/* Takes over `fd`, and tells the program the state that it finds. */
void feed_open(Feed *feed, int fd, const Pad *pad);

/* Queues a state. It takes the place of the last if no press is lost by that, or if there is no
 * room. */
void feed_add(Feed *feed, const Pad *pad);

/* Sends what is due, and lowers `*deadline` to when more will be. It must also be called whenever
 * the program has read. False once the program has closed the device. */
bool feed_advance(Feed *feed, int64_t *deadline);

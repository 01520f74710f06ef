/* How long a blocking call may take, and what cancels it. One Wait is carried through a request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_DEADLINE INT64_MAX

typedef struct {
    int64_t deadline; /* on the clock of now_ms() */
    int cancel_fd;    /* the caller's socket, whose hang-up cancels; or -1 */
} Wait;

#define WAIT_FOREVER ((Wait){.deadline = NO_DEADLINE, .cancel_fd = -1})

/* Milliseconds on the monotonic clock. */
int64_t now_ms(void);

/* Milliseconds since the epoch, for what is stored or shown. */
int64_t wall_clock_ms(void);

/* The timeout that makes poll() return at `deadline`. */
int poll_timeout(int64_t deadline);

/* The same wait, ending no later than `ms` from now. */
Wait wait_at_most(Wait wait, int64_t ms);

/* Blocks until `fd` has one of the poll `events`. Fails with ETIMEDOUT or ECANCELED. */
bool wait_for(Wait wait, int fd, short events);

/* Sleeps for `ms`, which may be 0 to ask whether the wait is over. Fails as wait_for() does. */
bool wait_sleep(Wait wait, int64_t ms);

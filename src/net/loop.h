/* hutch-net's event loop. GLib's own visits every source on every turn; here the idle cost nothing.
 *
 * Watches and timers live inside what they serve, and any callback may stop and free any. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

typedef struct Loop Loop;
typedef void Callback(void *data);

typedef struct {
    Callback *ready; /* also called for an error or a hang-up */
    void *data;
    Loop *loop; /* NULL unless started */
    int fd;
} Watch;

typedef struct {
    Callback *expired;
    void *data;
    int64_t deadline;
    GSequenceIter *place; /* NULL unless set */
} Timer;

/* NULL, with errno set, on failure. */
Loop *loop_new(void);
void loop_free(Loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, loop_free)

/* Sleeps until something is ready or due, and calls it. Timers come after watches. */
void loop_turn(Loop *loop);

/* Whether a user that holds `held` sockets may open another. As descriptors run short, those that
 * hold many are refused first, and the last are kept for new taps. */
bool loop_has_room(const Loop *loop, unsigned held);

/* Accounts for descriptors that are opened or closed outside a watch. */
void loop_count(Loop *loop, int change);

/* The watch owns `fd` from here on, and closes it if this fails. */
bool watch_start(Watch *watch, Loop *loop, int fd, uint32_t events);
bool watch_change(Watch *watch, uint32_t events);

/* Closes the descriptor, if the watch was started. */
void watch_stop(Watch *watch);

/* `deadline` is on the clock of now_ms(), and replaces any other. */
void timer_set(Timer *timer, Loop *loop, int64_t deadline);
void timer_stop(Timer *timer);

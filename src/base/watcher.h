/* One epoll thread for all that is idle, and a few threads for the chores that come of it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct Watcher Watcher;
typedef uint64_t WatchId; /* never 0 */

typedef struct {
    void (*run)(void *data);
    void *data;
    GDestroyNotify release; /* may be NULL; called whether or not the chore has run */
} Chore;

Watcher *watcher_new(GError **error);

/* Finishes the chores that are due, and drops those that still wait. */
void watcher_free(Watcher *watcher);

/* Runs the chore once, when `fd` is readable or hung up. `fd` must stay open until then, or until
 * watcher_cancel(). 0 on failure. */
WatchId watcher_add(Watcher *watcher, int fd, Chore chore, GError **error);

/* The same, at a time on the clock of wall_clock_ms(). */
WatchId watcher_add_alarm(Watcher *watcher, int64_t time, Chore chore, GError **error);

/* Sets `*id` to 0. A chore that was already due still runs, so each checks that it is wanted. */
void watcher_cancel(Watcher *watcher, WatchId *id);

/* Runs the chore on another thread; or on this one if many are waiting, which slows their source.
 */
void watcher_defer(Watcher *watcher, Chore chore);

/* Returns once no chore is due or running, or after `ms` unless that is -1. Not for a chore. */
void watcher_settle(Watcher *watcher, int64_t ms);

/* Machines that are booted ahead. When the same thing is asked for twice within a few seconds, more
 * is likely to follow, so a few are kept ready until the requests stop. A spare is a whole fresh
 * machine, in which nothing has run. Safe between threads. */
#pragma once

#include "provider/native/state.h"

/* `count` is how many to keep of one kind; 0 keeps none. */
Spares *spares_new(Native *native, Watcher *watcher, unsigned count);
void spares_free(Spares *spares);

/* A running machine for `spec`, or NULL. Either way, this counts as a request. */
Machine *spares_take(Spares *spares, const MachineSpec *spec);

/* Destroys all; one that is still booting goes when it is up. */
void spares_drop(Spares *spares);

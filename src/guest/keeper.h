/* What stands in for a PID namespace on the host: a parent that does nothing but inherit whatever
 * the guest leaves, and kill it. Either of the two ends everything if the other is killed. */
#pragma once

#include <stdbool.h>

/* Returns in a child, which has a session of its own, inherits its descendants' orphans, and gets
 * SIGTERM if the keeper dies. The caller's own process becomes the keeper: it exits, after all its
 * descendants, on SIGTERM, SIGINT, SIGHUP or the child's end. */
bool keeper_start(void);

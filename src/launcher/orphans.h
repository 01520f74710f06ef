/* CRIU cannot restore the session of a process that has left its leader's tree, unless its parent
 * is PID 1. In a sandbox, what `server &` leaves is the child of its command's reaper, and must
 * stay so: PID 1 kills the children that it does not know. */
#pragma once

#include "base/error.h"

/* Changes the folder `images` as if each such process had called setsid() before it forked. */
bool orphans_give_sessions(const char *images, GError **error);

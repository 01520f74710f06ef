/* The readiness probe of a game, which asks the hutch-vr that runs. */
#pragma once

#include <stdbool.h>

/* NULL if a program's frame is shown, or else what is amiss. With `needs_content`, a frame of one
 * colour does not count. */
const char *probe_frame(bool needs_content);

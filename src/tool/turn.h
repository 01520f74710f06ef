/* Makes calls take turns. A turn is a lock on one byte of a file in the home. */
#pragma once

#include "tool/tool.h"

/* Waits until fewer than `places` calls have a turn at `subject`. Closing the descriptor that is
 * returned ends the turn. */
int turn_take(const Call *call, const char *subject, unsigned places, GError **error);

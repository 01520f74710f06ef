/* Joins two stream sockets. */
#pragma once

#include "wire/buffer.h"

/* Copies both ways, passing on each side's end of file, until nothing more can pass. What a side
 * sent before it hung up still arrives.
 * `early` holds bytes that were already read from `a`. Both sockets are non-blocking. */
void relay(int a, int b, Reader early);

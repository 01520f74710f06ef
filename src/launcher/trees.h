/* Work on what guests have written, done as guest root with only the home in sight. */
#pragma once

#include "launcher/worker.h"

OrderHandler order_remove, order_measure, order_copy, order_move, order_merge, order_pack;

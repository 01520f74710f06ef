/* A sandbox's processes as CRIU's images, and back. Both need root. */
#pragma once

#include "launcher/worker.h"

OrderHandler order_dump, order_restore;

/* A sandbox's processes as CRIU's images, and back. Both need root, and a guest that cannot mount.
 */
#pragma once

#include "launcher/worker.h"

OrderHandler order_dump, order_restore;

/* A sandbox's own filesystem, in an image of a fixed size. Only root can have these. */
#pragma once

#include "launcher/worker.h"

OrderHandler order_format_disk;
OrderHandler order_mount_disk;
OrderHandler order_unmount_disk;

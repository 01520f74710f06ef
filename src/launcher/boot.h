/* Starts a sandbox, and attends its first process from outside until that is hutch-guest. */
#pragma once

#include "launcher/worker.h"

OrderHandler order_boot, order_probe;

/* Starts a sandbox, and attends its first process from outside until that is hutch-guest. */
#pragma once

#include "launcher/worker.h"

OrderHandler order_boot, order_probe;

/* Names a machine's first process in its folder, so that no hutchd can lose track of it. */
bool record_init(const char *folder, pid_t pid, GError **error);

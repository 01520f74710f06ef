/* The inside of a sandbox's network: its loopback, and the tap that hutch-net serves. */
#pragma once

#include "launcher/worker.h"

/* Moves the worker into the network namespace of the process `pidfd`. */
bool network_enter(const Worker *worker, int pidfd, GError **error);

/* These two set up a namespace that has just been made. The group `root` may ping. */
bool network_raise_loopback(GError **error);
int network_make_tap(gid_t root, GError **error);

OrderHandler order_open_tap, order_drop_tap, order_start_net;

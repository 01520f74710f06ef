/* The inside of a sandbox's network: its loopback, and the tap that hutch-net serves. */
#pragma once

#include "launcher/worker.h"

/* Moves the worker into the network namespace of the process `pidfd`. */
bool network_enter(const Worker *worker, int pidfd, GError **error);

/* These two set up a namespace that has just been made. The group `root` may ping. `sysctls` is the
 * folder sys of a /proc: in the host's, a look-up passes the entries of every other sandbox. */
bool network_raise_loopback(int sysctls, GError **error);
int network_make_tap(int sysctls, gid_t root, GError **error);

int network_host_sysctls(void);

OrderHandler order_open_tap, order_drop_tap, order_start_net;

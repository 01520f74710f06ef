/* A memory limit for a host with no memory cgroup: while anything runs, it adds up the processes'
 * private memory ten times a second, and kills the largest when the sum is too much. */
#pragma once

#include "guest/guest.h"

int64_t watchdog_deadline(const Guest *guest);
void watchdog_advance(Guest *guest);

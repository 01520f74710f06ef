/* Which addresses are the host's own. The kernel is asked each time, so an address counts from the
 * moment that it is added, and so does a range that is routed to the host as a whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A netlink socket for routes_lead_to_host(), or -1 with errno set. */
int routes_open(void);

/* Also true if the kernel could not be asked. */
bool routes_lead_to_host(int routes, uint32_t address);

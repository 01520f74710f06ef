/* IPv4 addresses and ranges, as numbers in the host's byte order. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ADDRESS(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

typedef struct {
    uint32_t address;
    unsigned bits; /* the length of the prefix */
} Range;

/* Four decimal numbers with no leading zeroes. */
bool address_parse(const char *text, uint32_t *address);

/* "ADDRESS/BITS", or an address alone. Bits past the prefix are kept as they were written. */
bool range_parse(const char *text, Range *range);

/* The lowest address in the range. */
uint32_t range_first(Range range);

bool range_holds(Range range, uint32_t address);

/* False for what only `allow_cidrs` opens on any host. Other reserved ranges count as public,
 * because proxies hand them out as stand-in addresses. */
bool address_is_public(uint32_t address);

#include "net/address.h"

#include <arpa/inet.h>
#include <glib.h>

static const Range closed_ranges[] = {
    {ADDRESS(0, 0, 0, 0), 8},          /* "this network" */
    {ADDRESS(10, 0, 0, 0), 8},         /* RFC 1918 */
    {ADDRESS(100, 64, 0, 0), 10},      /* carrier-grade NAT, and many VPNs */
    {ADDRESS(127, 0, 0, 0), 8},        /* loopback */
    {ADDRESS(169, 254, 0, 0), 16},     /* link-local, with the clouds' metadata services */
    {ADDRESS(172, 16, 0, 0), 12},      /* RFC 1918 */
    {ADDRESS(192, 168, 0, 0), 16},     /* RFC 1918 */
    {ADDRESS(224, 0, 0, 0), 4},        /* multicast */
    {ADDRESS(255, 255, 255, 255), 32}, /* broadcast */
};

bool address_parse(const char *text, uint32_t *address)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *address = ntohl(parsed.s_addr);
    return true;
}

bool range_parse(const char *text, Range *range)
{
    const char *slash = strchrnul(text, '/');
    g_autofree char *address = g_strndup(text, slash - text);
    guint64 bits = 32;
    if (*slash && !g_ascii_string_to_unsigned(slash + 1, 10, 0, 32, &bits, NULL))
        return false;
    range->bits = bits;
    return address_parse(address, &range->address);
}

uint32_t range_first(Range range)
{
    return range.bits ? range.address & UINT32_MAX << (32 - range.bits) : 0;
}

bool range_holds(Range range, uint32_t address)
{
    return range_first(range) == range_first((Range){address, range.bits});
}

bool address_is_public(uint32_t address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(closed_ranges); i++)
        if (range_holds(closed_ranges[i], address))
            return false;
    return true;
}

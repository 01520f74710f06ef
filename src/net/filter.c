#include "net/filter.h"

#include "net/routes.h"

typedef struct {
    uint32_t address;
    uint16_t port;
} Proxy;

struct Filter {
    NetworkMode mode;
    int routes;
    char **names;
    GArray *addresses; /* uint32_t: those that stand in `allowed_hosts` themselves */
    GArray *ranges;    /* Range */
    GArray *proxies;   /* Proxy */
    /* Sets of learned addresses. When `recent` is full, it takes the place of `older`. */
    GHashTable *recent, *older;
};

static bool proxy_parse(const char *text, Proxy *proxy)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    guint64 port = 0;
    bool valid = g_strv_length(parts) == 2 && address_parse(parts[0], &proxy->address) &&
                 g_ascii_string_to_unsigned(parts[1], 10, 1, UINT16_MAX, &port, NULL);
    proxy->port = port;
    return valid;
}

Filter *filter_new(const NetLink *link, int routes)
{
    Filter *filter = g_new(Filter, 1);
    *filter = (Filter){
        .mode = link->policy->mode,
        .routes = routes,
        .names = g_strdupv(link->policy->allowed_hosts),
        .addresses = g_array_new(false, false, sizeof(uint32_t)),
        .ranges = g_array_new(false, false, sizeof(Range)),
        .proxies = g_array_new(false, false, sizeof(Proxy)),
        .recent = g_hash_table_new(NULL, NULL),
        .older = g_hash_table_new(NULL, NULL),
    };
    uint32_t address;
    for (char **host = filter->names; host && *host; host++)
        if (address_parse(*host, &address))
            g_array_append_val(filter->addresses, address);
    Range range;
    for (char **cidr = link->policy->allow_cidrs; cidr && *cidr; cidr++)
        if (range_parse(*cidr, &range))
            g_array_append_val(filter->ranges, range);
    Proxy proxy;
    for (char *const *text = link->proxies; text && *text; text++)
        if (proxy_parse(*text, &proxy))
            g_array_append_val(filter->proxies, proxy);
    return filter;
}

void filter_free(Filter *filter)
{
    g_strfreev(filter->names);
    g_array_unref(filter->addresses);
    g_array_unref(filter->ranges);
    g_array_unref(filter->proxies);
    g_hash_table_unref(filter->recent);
    g_hash_table_unref(filter->older);
    g_free(filter);
}

/* No policy opens these: the link's own subnet, and what connect() or libslirp would take for the
 * host's loopback. */
static bool is_alias(uint32_t address)
{
    return address == INADDR_ANY || address == INADDR_BROADCAST ||
           range_holds((Range){LINK_NETWORK, LINK_BITS}, address);
}

static bool in_open_range(const Filter *filter, uint32_t address)
{
    for (unsigned i = 0; i < filter->ranges->len; i++)
        if (range_holds(g_array_index(filter->ranges, Range, i), address))
            return true;
    return false;
}

static bool is_proxy(const Filter *filter, uint32_t address, const Flow *flow)
{
    for (unsigned i = 0; i < filter->proxies->len; i++) {
        const Proxy *proxy = &g_array_index(filter->proxies, Proxy, i);
        if (flow->protocol == IPPROTO_TCP && proxy->address == address && proxy->port == flow->port)
            return true;
    }
    return false;
}

static bool is_listed(Filter *filter, uint32_t address)
{
    if (g_hash_table_contains(filter->older, GUINT_TO_POINTER(address)))
        filter_learn(filter, address);
    for (unsigned i = 0; i < filter->addresses->len; i++)
        if (g_array_index(filter->addresses, uint32_t, i) == address)
            return true;
    return g_hash_table_contains(filter->recent, GUINT_TO_POINTER(address));
}

bool filter_admits(Filter *filter, const Flow *flow)
{
    uint32_t address = flow_host_address(flow);
    bool internet = filter->mode == NETWORK_INTERNET;
    if (is_alias(address) || (!internet && filter->mode != NETWORK_ALLOWLIST))
        return false;
    if (in_open_range(filter, address) || (internet && is_proxy(filter, address, flow)))
        return true;
    return (internet || is_listed(filter, address)) && address_is_public(address) &&
           !routes_lead_to_host(filter->routes, address);
}

bool filter_permits_name(const Filter *filter, const char *name)
{
    if (filter->mode != NETWORK_ALLOWLIST)
        return filter->mode == NETWORK_INTERNET;
    for (char **host = filter->names; host && *host; host++)
        if (**host == '*' ? g_str_has_suffix(name, *host + 1) : g_str_equal(name, *host))
            return true;
    return false;
}

void filter_learn(Filter *filter, uint32_t address)
{
    if (filter->mode != NETWORK_ALLOWLIST)
        return;
    if (g_hash_table_size(filter->recent) >= FILTER_LEARNED_MAX) {
        g_hash_table_unref(filter->older);
        filter->older = filter->recent;
        filter->recent = g_hash_table_new(NULL, NULL);
    }
    g_hash_table_add(filter->recent, GUINT_TO_POINTER(address));
}

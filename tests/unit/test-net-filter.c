#include "net/filter.h"
#include "net/routes.h"
#include "wire/fd.h"

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

/* The filter is only asked: nothing is sent to any address here. */
static bool admits_flow(Filter *filter, const char *address, uint16_t port, uint8_t protocol)
{
    Flow flow = {.port = port, .protocol = protocol};
    g_assert_true(address_parse(address, &flow.address));
    return filter_admits(filter, &flow);
}

static void assert_admits(Filter *filter, bool expected, char **addresses)
{
    for (; *addresses; addresses++)
        if (admits_flow(filter, *addresses, 80, IPPROTO_TCP) != expected)
            g_test_fail_printf("%s is %s", *addresses, expected ? "denied" : "admitted");
}

static Filter *filter_for(int routes, NetworkMode mode, char **hosts, char **cidrs)
{
    char **proxies = LIST("127.0.0.1:3128", "10.1.1.1:8080", "[::1]:80", "nonsense");
    return filter_new(&(NetLink){"id", &(NetworkPolicy){mode, hosts, cidrs}, proxies}, routes);
}

static void test_internet(void)
{
    auto_fd routes = routes_open();
    g_autoptr(Filter) filter = filter_for(routes, NETWORK_INTERNET, NULL, NULL);
    assert_admits(filter, false,
                  LIST("0.0.0.0", "0.255.255.255", "10.0.0.0", "10.0.2.2", "10.255.255.255",
                       "100.64.0.0", "100.127.255.255", "127.0.0.1", "127.255.255.255",
                       "169.254.0.0", "169.254.255.255", "172.16.0.0", "172.31.255.255",
                       "192.168.0.0", "192.168.255.255", "224.0.0.0", "239.255.255.255",
                       "255.255.255.255"));
    assert_admits(filter, true,
                  LIST("1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
                       "172.15.255.255", "172.32.0.0", "192.169.0.0", "198.18.77.10",
                       "203.0.113.177", "223.255.255.255", "240.0.0.1"));
    g_assert_true(filter_permits_name(filter, "any.test"));
}

static void test_host_addresses(void)
{
    auto_fd routes = routes_open();
    g_assert_true(routes_lead_to_host(routes, ADDRESS(127, 1, 2, 3)));
    g_assert_false(routes_lead_to_host(routes, ADDRESS(203, 0, 113, 177)));
    g_autoptr(Filter) blind = filter_for(-1, NETWORK_INTERNET, NULL, NULL);
    assert_admits(blind, false, LIST("203.0.113.177"));
}

static void test_proxies(void)
{
    auto_fd routes = routes_open();
    g_autoptr(Filter) filter = filter_for(routes, NETWORK_INTERNET, NULL, NULL);
    g_assert_true(admits_flow(filter, NET_GATEWAY_ADDRESS, 3128, IPPROTO_TCP));
    g_assert_true(admits_flow(filter, "10.1.1.1", 8080, IPPROTO_TCP));
    g_assert_false(admits_flow(filter, NET_GATEWAY_ADDRESS, 3128, IPPROTO_UDP));
    g_assert_false(admits_flow(filter, NET_GATEWAY_ADDRESS, 8080, IPPROTO_TCP));
    g_autoptr(Filter) listed = filter_for(routes, NETWORK_ALLOWLIST, LIST("a.test"), NULL);
    g_assert_false(admits_flow(listed, NET_GATEWAY_ADDRESS, 3128, IPPROTO_TCP));
}

static void test_ranges(void)
{
    auto_fd routes = routes_open();
    g_autoptr(Filter) private =
        filter_for(routes, NETWORK_ALLOWLIST, NULL, LIST("10.0.0.0/8", "0.0.0.0/8", "240.0.0.0/4"));
    assert_admits(private, true, LIST("10.0.1.255", "10.0.3.0"));
    assert_admits(private, false,
                  LIST("10.0.2.2", "10.0.2.3", "10.0.2.77", "10.0.2.255", "0.0.0.0",
                       "255.255.255.255", "203.0.113.177"));
    g_autoptr(Filter) loopback = filter_for(routes, NETWORK_INTERNET, NULL, LIST("127.0.0.1/32"));
    assert_admits(loopback, true, LIST(NET_GATEWAY_ADDRESS));
    assert_admits(loopback, false, LIST(NET_DNS_ADDRESS, "127.0.0.2"));
    g_autoptr(Filter) offline = filter_for(routes, NETWORK_OFFLINE, NULL, LIST("0.0.0.0/0"));
    assert_admits(offline, false, LIST("203.0.113.177"));
    g_assert_false(filter_permits_name(offline, "any.test"));
}

static void test_names(void)
{
    g_autoptr(Filter) filter = filter_for(-1, NETWORK_ALLOWLIST, LIST("a.test", "*.b.test"), NULL);
    for (char **name = LIST("a.test", "x.b.test", "y.x.b.test"); *name; name++)
        g_assert_true(filter_permits_name(filter, *name));
    for (char **name = LIST("x.a.test", "xa.test", "b.test", "xb.test", "a.test.x", ""); *name;
         name++)
        g_assert_false(filter_permits_name(filter, *name));
    g_autoptr(Filter) empty = filter_for(-1, NETWORK_ALLOWLIST, NULL, NULL);
    g_assert_false(filter_permits_name(empty, "a.test"));
}

static void test_learning(void)
{
    auto_fd routes = routes_open();
    g_autoptr(Filter) filter =
        filter_for(routes, NETWORK_ALLOWLIST, LIST("203.0.113.170", "10.1.1.1"), NULL);
    assert_admits(filter, false, LIST("203.0.113.171", "203.0.113.172"));
    filter_learn(filter, ADDRESS(203, 0, 113, 171));
    filter_learn(filter, ADDRESS(203, 0, 113, 172));
    filter_learn(filter, ADDRESS(192, 168, 1, 1));
    filter_learn(filter, LINK_GATEWAY);
    assert_admits(filter, true, LIST("203.0.113.170", "203.0.113.171", "203.0.113.172"));
    assert_admits(filter, false, LIST("10.1.1.1", "192.168.1.1", NET_GATEWAY_ADDRESS));

    for (uint32_t i = 0; i < 2 * FILTER_LEARNED_MAX; i++) {
        filter_learn(filter, ADDRESS(198, 18, 0, 0) + i);
        if (i % (FILTER_LEARNED_MAX / 2) == 0)
            assert_admits(filter, true, LIST("203.0.113.171"));
    }
    assert_admits(filter, true, LIST("203.0.113.170", "203.0.113.171"));
    assert_admits(filter, false, LIST("203.0.113.172"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/net-filter/internet", test_internet);
    g_test_add_func("/net-filter/host-addresses", test_host_addresses);
    g_test_add_func("/net-filter/proxies", test_proxies);
    g_test_add_func("/net-filter/ranges", test_ranges);
    g_test_add_func("/net-filter/names", test_names);
    g_test_add_func("/net-filter/learning", test_learning);
    return g_test_run();
}

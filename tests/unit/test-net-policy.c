#include <sys/socket.h>

#include "net/control.h"
#include "wire/fd.h"

/* The cases use single quotes for JSON's double ones. */
static json_t *parse(const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    g_assert_nonnull(value);
    return value;
}

static char *join(char **items)
{
    return items ? g_strjoinv(" ", items) : g_strdup("");
}

static void test_forms(void)
{
    static const struct {
        const char *given;
        NetworkMode mode;
        const char *hosts, *cidrs;
    } cases[] = {
        {"'internet'", NETWORK_INTERNET, "", ""},
        {"' Offline\\r\\n'", NETWORK_OFFLINE, "", ""},
        {"'debian.org'", NETWORK_ALLOWLIST, "debian.org", ""},
        {"' Debian.org., *.Example.ORG ,'", NETWORK_ALLOWLIST, "debian.org *.example.org", ""},
        {"'a.org b.org,a.org.'", NETWORK_ALLOWLIST, "a.org b.org", ""},
        {"['a.org', '203.0.113.7', '_x.b-c.org']", NETWORK_ALLOWLIST,
         "a.org 203.0.113.7 _x.b-c.org", ""},
        {"'*.B\\u00dccher.example'", NETWORK_ALLOWLIST, "*.xn--bcher-kva.example", ""},
        {"[]", NETWORK_ALLOWLIST, "", ""},
        {"{}", NETWORK_INTERNET, "", ""},
        {"{'allowed_hosts': []}", NETWORK_ALLOWLIST, "", ""},
        {"{'allowed_hosts': 'a.org,b.org'}", NETWORK_ALLOWLIST, "a.org b.org", ""},
        {"{'allow_cidrs': [' 10.0.0.0/8', '127.0.0.1', '0.0.0.0/0']}", NETWORK_INTERNET, "",
         "10.0.0.0/8 127.0.0.1/32 0.0.0.0/0"},
        {"{'mode': 'allowlist', 'allow_cidrs': ['10.0.0.0/8']}", NETWORK_ALLOWLIST, "",
         "10.0.0.0/8"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *value = parse(cases[i].given);
        /* The second round reads what the first one wrote. */
        for (int round = 0; round < 2; round++) {
            g_autoptr(GError) error = NULL;
            g_auto(NetworkPolicy) policy = {0};
            read_network_policy(NULL, value, &policy, &error);
            g_assert_no_error(error);
            g_autofree char *hosts = join(policy.allowed_hosts);
            g_autofree char *cidrs = join(policy.allow_cidrs);
            g_assert_cmpint(policy.mode, ==, cases[i].mode);
            g_assert_cmpstr(hosts, ==, cases[i].hosts);
            g_assert_cmpstr(cidrs, ==, cases[i].cidrs);
            json_decref(value);
            value = network_policy_to_json(&policy);
        }
    }
}

static void assert_refused(json_t *value, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_auto(NetworkPolicy) policy = {0};
    g_assert_false(read_network_policy(NULL, value, &policy, &error));
    g_assert_error(error, HUTCH_ERROR, ERROR_INVALID);
    if (!strstr(error->message, expected))
        g_test_fail_printf("<%s> lacks <%s>", error->message, expected);
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {"'ofline'", "did you mean \"offline\""},
        {"'none'", "is not internet, offline or"},
        {"''", "is not internet, offline or"},
        {"false", "not false"},
        {"'https://debian.org/simple'", "is a URL"},
        {"'debian.org/simple'", "has a path"},
        {"'debian.org:443'", "has a port"},
        {"'2001:db8::1'", "IPv4 only"},
        {"'10.0.0.0/8'", "put it in allow_cidrs"},
        {"'192.168.1.1'", "not a public address"},
        {"'1.2.3'", "not an IPv4 address"},
        {"'1.2.3.256'", "not an IPv4 address"},
        {"'*'", "use the mode \"internet\""},
        {"'a.*.org'", "misplaced wildcard"},
        {"'*example.org'", "misplaced wildcard"},
        {"'.example.org'", "starts with a dot"},
        {"'a..org'", "1 to 63"},
        {"'a.org;b.org'", "only letters"},
        {"'offline,a.org'", "is a mode"},
        {"['localhost']", "the sandbox itself"},
        {"['pypi']", "not a full host name"},
        {"['a.org', 3]", "item 2"},
        {"'a.org\\u0000.evil.org'", "NUL"},
        {"{'hosts': []}", "unknown key"},
        {"{'mode': 'offline', 'allowed_hosts': ['a.org']}", "allowed_hosts contradicts"},
        {"{'mode': 'internet', 'allowed_hosts': ['a.org']}", "allowed_hosts contradicts"},
        {"{'mode': 'offline', 'allow_cidrs': ['10.0.0.0/8']}", "allow_cidrs contradicts"},
        {"{'allow_cidrs': ['10.0.0.0/33']}", "a range such as"},
        {"{'allow_cidrs': ['010.0.0.1']}", "a range such as"},
        {"{'allow_cidrs': ['fd00::/8']}", "IPv4 only"},
        {"{'allow_cidrs': ['192.168.1.5/24']}", "write \"192.168.1.0/24\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *value = parse(cases[i][0]);
        assert_refused(value, cases[i][1]);
    }
}

static void test_limits(void)
{
    json_auto_t *largest = parse("{'allowed_hosts': [], 'allow_cidrs': []}");
    json_t *hosts = json_object_get(largest, "allowed_hosts");
    json_t *cidrs = json_object_get(largest, "allow_cidrs");
    for (int i = 0; i < NETWORK_HOSTS_MAX; i++)
        json_array_append_new(hosts, json_sprintf("%063d.%063d.%063d.%057d.org", i, 0, 0, 0));
    for (int i = 0; i < NETWORK_CIDRS_MAX; i++)
        json_array_append_new(cidrs, json_sprintf("192.168.100.%d", i));
    g_auto(NetworkPolicy) policy = {0};
    g_assert_true(read_network_policy(NULL, largest, &policy, NULL));
    g_assert_cmpuint(strlen(policy.allowed_hosts[0]), ==, NETWORK_NAME_MAX);

    int pair[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
    auto_fd control = pair[0];
    auto_fd peer = pair[1];
    g_assert_true(net_attach(control, &(NetLink){"id", &policy}, peer));

    json_array_append_new(hosts, json_string("one-more.org"));
    assert_refused(largest, "allowed_hosts: more than 256");
    json_auto_t *long_name = json_sprintf("%063d.%063d.%063d.%058d.org", 0, 0, 0, 0);
    assert_refused(long_name, "too long");
    json_auto_t *huge = json_sprintf("%0100000d.org", 0);
    assert_refused(huge, "100004 characters");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/net-policy/forms", test_forms);
    g_test_add_func("/net-policy/mistakes", test_mistakes);
    g_test_add_func("/net-policy/limits", test_limits);
    return g_test_run();
}

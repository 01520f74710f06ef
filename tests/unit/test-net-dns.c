#include "net/address.h"
#include "net/dns.h"

/* Messages are written in octal escapes, which letters cannot run into. */
#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1
#define ASKING(additionals) "\1\2\1\0\0\1\0\0\0\0\0" additionals
#define ANSWER(count) "\7\7\201\200\0\1\0" count "\0\0\0\0"
#define NAME "\3WwW\1a\4test\0"
#define A_IN "\0\1\0\1"
#define TO_NAME "\300\14"
#define ADDRESS_RECORD(owner, last) owner A_IN "\0\0\0\74\0\4\313\0\161" last
#define ALIAS_RECORD(owner, size, target) owner "\0\5\0\1\0\0\0\74\0" size target

enum {
    UPSTREAM_ID = 0x0707
};

static DnsQuery plain_query(void)
{
    DnsQuery query;
    g_assert_true(dns_parse_query(BYTES(ASKING("\0") NAME A_IN), &query));
    return query;
}

static void test_query(void)
{
    DnsQuery query = plain_query();
    g_assert_cmpstr(query.name, ==, "www.a.test");
    g_assert_cmpuint(query.type, ==, ns_t_a);

    /* A label that holds a dot or a NUL must not pass for a permitted name. */
    g_assert_true(dns_parse_query(BYTES(ASKING("\0") "\6a.test\0" A_IN), &query));
    g_assert_cmpstr(query.name, ==, "a?test");
    g_assert_true(dns_parse_query(BYTES(ASKING("\0") "\1a\5test\0\4evil\0" A_IN), &query));
    g_assert_cmpstr(query.name, ==, "a.test?.evil");
}

static void test_bad_queries(void)
{
    DnsQuery query;
    g_assert_false(dns_parse_query(BYTES(ANSWER("\0") NAME A_IN), &query));
    g_assert_false(dns_parse_query(BYTES("\1\2\50\0\0\1\0\0\0\0\0\0" NAME A_IN), &query));
    g_assert_false(dns_parse_query(BYTES("\1\2\1\0\0\2\0\0\0\0\0\0" NAME A_IN NAME A_IN), &query));
    g_assert_false(dns_parse_query(BYTES(ASKING("\0") NAME "\0\20\0\3"), &query));
    g_assert_false(dns_parse_query(BYTES(ASKING("\0") TO_NAME A_IN), &query));
    static const char whole[] = ASKING("\0") NAME A_IN;
    for (size_t size = 1; size < sizeof whole - 1; size++) {
        g_autofree uint8_t *part = g_memdup2(whole, size);
        g_assert_false(dns_parse_query(part, size, &query));
    }
}

static void test_longest_name(void)
{
    for (int last = 61; last <= 62; last++) {
        g_autoptr(GString) message = g_string_new_len(ASKING("\0"), NS_HFIXEDSZ);
        g_string_append_printf(message, "\77%063d\77%063d\77%063d%c%0*d", 0, 0, 0, last, last, 0);
        g_string_append_len(message, "\0" A_IN, 5);
        DnsQuery query;
        g_assert_cmpint(dns_parse_query((uint8_t *)message->str, message->len, &query), ==,
                        last == 61);
    }
}

static void test_only_the_question_leaves(void)
{
    DnsQuery query;
    g_assert_true(
        dns_parse_query(BYTES(ASKING("\2") NAME A_IN
                              "\0\0\51\377\377\0\0\200\0\0\6secret" ADDRESS_RECORD(NAME, "\1")),
                        &query));
    uint8_t message[DNS_QUERY_MAX];
    size_t size = dns_write_query(&query, UPSTREAM_ID, message);
    static const char expected[] =
        "\7\7\1\0\0\1\0\0\0\0\0\1" NAME A_IN "\0\0\51\4\320\0\0\200\0\0\0";
    g_assert_cmpmem(message, size, expected, sizeof expected - 1);
}

static void test_empty_answer(void)
{
    DnsQuery query = plain_query();
    uint8_t message[DNS_QUERY_MAX];
    size_t size = dns_write_empty_answer(&query, ns_r_nxdomain, message);
    static const char expected[] = "\1\2\201\203\0\1\0\0\0\0\0\0" NAME A_IN;
    g_assert_cmpmem(message, size, expected, sizeof expected - 1);
}

static int adopt(uint16_t id, const uint8_t *message, size_t size)
{
    DnsQuery query = plain_query();
    g_autofree uint8_t *copy = g_memdup2(message, size);
    int rcode = dns_adopt_answer(&query, id, copy, size);
    if (rcode >= 0) {
        g_assert_cmpmem(copy, 2, "\1\2", 2);
        g_assert_cmpmem(copy + NS_HFIXEDSZ, sizeof NAME - 1, NAME, sizeof NAME - 1);
    }
    return rcode;
}

static void test_matching_answers(void)
{
    g_assert_cmpint(adopt(UPSTREAM_ID, BYTES(ANSWER("\0") "\3www\1A\4TEST\0" A_IN)), ==, 0);
    g_assert_cmpint(adopt(UPSTREAM_ID + 1, BYTES(ANSWER("\0") NAME A_IN)), ==, -1);
    g_assert_cmpint(adopt(UPSTREAM_ID, BYTES(ANSWER("\0") "\3www\1b\4test\0" A_IN)), ==, -1);
    g_assert_cmpint(adopt(UPSTREAM_ID, BYTES(ANSWER("\0") NAME "\0\20\0\1")), ==, -1);
    g_assert_cmpint(adopt(UPSTREAM_ID, BYTES(ANSWER("\0") NAME)), ==, -1);
    g_assert_cmpint(adopt(0x0102, BYTES(ASKING("\0") NAME A_IN)), ==, -1);
}

/* `expected` holds the last byte of each address. */
static void assert_addresses(const char *expected, const uint8_t *message, size_t size)
{
    DnsQuery query = plain_query();
    g_autofree uint8_t *copy = g_memdup2(message, size);
    g_autoptr(GArray) addresses = dns_answer_addresses(&query, copy, size);
    g_assert_cmpuint(addresses->len, ==, strlen(expected));
    for (unsigned i = 0; i < addresses->len; i++)
        g_assert_cmphex(g_array_index(addresses, uint32_t, i), ==,
                        ADDRESS(203, 0, 113, expected[i]));
}

static void test_addresses(void)
{
    /* clang-format off */
    assert_addresses("\1\2", BYTES(ANSWER("\2") NAME A_IN
                                   ADDRESS_RECORD(TO_NAME, "\1")
                                   ADDRESS_RECORD(NAME, "\2")));
    assert_addresses("\3", BYTES(ANSWER("\4") NAME A_IN
                                 ALIAS_RECORD(TO_NAME, "\6", "\3cdn\300\20")
                                 ALIAS_RECORD("\3CDN\1a\4test\0", "\3", "\1z\0")
                                 ADDRESS_RECORD("\5other\0", "\11")
                                 ADDRESS_RECORD("\1z\0", "\3")));
    /* Past the stated count, cut short, and behind a pointer to itself. */
    assert_addresses("", BYTES(ANSWER("\0") NAME A_IN ADDRESS_RECORD(TO_NAME, "\1")));
    assert_addresses("\1", BYTES(ANSWER("\2") NAME A_IN
                                 ADDRESS_RECORD(TO_NAME, "\1")
                                 ADDRESS_RECORD(TO_NAME, "")));
    assert_addresses("", BYTES(ANSWER("\1") NAME A_IN ADDRESS_RECORD("\300\34", "\1")));
    /* clang-format on */
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/net-dns/query", test_query);
    g_test_add_func("/net-dns/bad-queries", test_bad_queries);
    g_test_add_func("/net-dns/longest-name", test_longest_name);
    g_test_add_func("/net-dns/only-the-question-leaves", test_only_the_question_leaves);
    g_test_add_func("/net-dns/empty-answer", test_empty_answer);
    g_test_add_func("/net-dns/matching-answers", test_matching_answers);
    g_test_add_func("/net-dns/addresses", test_addresses);
    return g_test_run();
}

#include "base/text.h"
#include "base/units.h"

static void test_sizes(void)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"8GiB", 8ULL << 30},       {"8g", 8ULL << 30}, {"512 MB", 512000000},
        {" 1.5G ", 3ULL << 29},     {"4096", 4096},     {"64Mi", 64 << 20},
        {"2\u00a0GiB", 2ULL << 30},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t bytes = 0;
        g_assert_true(parse_size(cases[i].text, &bytes, NULL));
        g_assert_cmpuint(bytes, ==, cases[i].bytes);
    }
    static const char *const bad[] = {"lots",  "",     "-1g",  "1,5g",        "1.2.3g",
                                      "8gigs", "1g1m", "1e30", "99999999999t"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autoptr(GError) error = NULL;
        uint64_t bytes = 0;
        g_assert_false(parse_size(bad[i], &bytes, &error));
        g_assert_error(error, HUTCH_ERROR, ERROR_INVALID);
    }
}

static void test_durations(void)
{
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        {"30m", 1800000}, {"1h30m", 5400000}, {"1h 30min", 5400000}, {"90", 90000},
        {"0.5s", 500},    {"250ms", 250},     {"2 Days", 172800000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ms = 0;
        g_assert_true(parse_duration(cases[i].text, &ms, NULL));
        g_assert_cmpint(ms, ==, cases[i].ms);
    }
    static const char *const bad[] = {"soon", "", "1h30", "-5s", "1:30", "5 weeks"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        int64_t ms = 0;
        g_assert_false(parse_duration(bad[i], &ms, NULL));
    }
}

static void assert_takes(char *actual, const char *expected)
{
    g_assert_cmpstr(actual, ==, expected);
    g_free(actual);
}

static void test_formats(void)
{
    assert_takes(format_size(3ULL << 29), "1.5 GiB");
    assert_takes(format_size(64 << 20), "64 MiB");
    assert_takes(format_duration(5400000), "1h30m");
    assert_takes(format_duration(1500), "1.5s");
}

static void test_text(void)
{
    g_autoptr(GString) repaired = text_repair("\376\0z", 3);
    g_assert_cmpmem(repaired->str, repaired->len, "\xef\xbf\xbd\0z", 5);
    assert_takes(text_escape("a\033[2J\n\xc2\x9b你", "\n"), "a\\x1b[2J\n\\x9b你");

    const char *const names[] = {"memory", "mounts", "cpu", NULL};
    assert_takes(text_suggestion("memroy", names), "; did you mean \"memory\"?");
    assert_takes(text_suggestion("colour", names), "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/units/sizes", test_sizes);
    g_test_add_func("/units/durations", test_durations);
    g_test_add_func("/units/formats", test_formats);
    g_test_add_func("/text", test_text);
    return g_test_run();
}

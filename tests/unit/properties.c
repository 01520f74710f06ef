/* Runs the properties from a fixed seed. HUTCH_LONG_TESTS=1 tries a hundred times as many cases
 * from a fresh one, and HUTCH_TEST_SEED=N repeats a run. */
#include "properties.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#include "net/filter.h"
#include "tree/tree.h"

char *random_join(GRand *dice, const char *const *parts, int most, const char *separator)
{
    GString *text = g_string_new(NULL);
    int kinds = (int)g_strv_length((char **)parts);
    for (int left = g_rand_int_range(dice, 1, most + 1); left-- > 0;)
        g_string_append_printf(text, "%s%s", parts[g_rand_int_range(dice, 0, kinds)],
                               left ? separator : "");
    return g_string_free(text, false);
}

/* A name is permitted if it is listed, or lies below one that is listed after "*.". */
static void allow_lists_permit_names(GRand *dice)
{
    static const char *const labels[] = {"a", "b", "ab", "org", NULL};
    g_auto(GStrv) hosts = g_new0(char *, 4);
    g_autofree char *name = random_join(dice, labels, 4, ".");
    bool expected = false;
    for (int i = g_rand_int_range(dice, 0, 4); i-- > 0;) {
        g_autofree char *host = random_join(dice, labels, 2, ".");
        hosts[i] = g_strconcat(g_rand_boolean(dice) ? "*." : "", host, NULL);
        expected |= g_pattern_match_simple(hosts[i], name);
    }
    NetworkPolicy policy = {NETWORK_ALLOWLIST, hosts};
    g_autoptr(Filter) filter = filter_new(&(NetLink){"id", &policy}, -1);
    g_assert_cmpint(filter_permits_name(filter, name), ==, expected);
}

typedef struct {
    const char *path;
    Property *check;
    unsigned cases;
} Test;

static void try_cases(const void *pointer)
{
    const Test *test = pointer;
    bool is_long = g_strcmp0(g_getenv("HUTCH_LONG_TESTS"), "1") == 0;
    const char *given = g_getenv("HUTCH_TEST_SEED");
    guint32 seed = given ? g_ascii_strtoull(given, NULL, 10) : is_long ? g_random_int() : 1;
    g_test_message("HUTCH_TEST_SEED=%u", seed);
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autofree char *folder = g_dir_make_tmp("hutch-properties-XXXXXX", NULL);
    g_assert_no_errno(chdir(folder));
    for (unsigned left = test->cases * (is_long ? 100 : 1); left > 0 && !g_test_failed(); left--) {
        test->check(dice);
        g_assert_true(tree_remove(AT_FDCWD, "top"));
    }
    g_assert_no_errno(chdir("/"));
    g_assert_no_errno(g_rmdir(folder));
}

int main(int argc, char **argv)
{
    static const Test tests[] = {
        {"/properties/paths/clean", clean_names, 2000},
        {"/properties/paths/within", folders_hold_paths, 2000},
        {"/properties/paths/links", links_resolve_in_the_root, 40},
        {"/properties/paths/fence", the_fence_holds, 40},
        {"/properties/paths/users", users_get_folders_of_their_own, 2000},
        {"/properties/templates/merging", templates_merge, 150},
        {"/properties/permissions/allow-lists", allow_lists_permit_names, 2000},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_test_add_data_func(tests[i].path, &tests[i], try_cases);
    return g_test_run();
}

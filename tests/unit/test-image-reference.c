#include <glib/gstdio.h>

#include "image/image.h"
#include "image/url.h"
#include "test-image.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void assert_normalizes(const char *text, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *once = image_reference_normalize(text, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(once, ==, expected);
    g_autofree char *twice = image_reference_normalize(once, NULL);
    g_assert_cmpstr(twice, ==, expected);
}

static void test_spellings(void)
{
    static const char *const cases[][2] = {
        {"python", "docker://docker.io/library/python:latest"},
        {" python:3.12\r\n", "docker://docker.io/library/python:3.12"},
        {"docker://python:3.12", "docker://docker.io/library/python:3.12"},
        {"docker:dind", "docker://docker.io/library/docker:dind"},
        {"index.docker.io/python", "docker://docker.io/library/python:latest"},
        {"alice/a__b--c.d:V_1.0-x", "docker://docker.io/alice/a__b--c.d:V_1.0-x"},
        {"GHCR.io/a/b/c", "docker://ghcr.io/a/b/c:latest"},
        {"localhost/app", "docker://localhost/app:latest"},
        {"host:5000/app", "docker://host:5000/app:latest"},
        {"[::1]:5000/app:1", "docker://[::1]:5000/app:1"},
        {"[::1]/app", "docker://[::1]/app:latest"},
        {"app@sha256:" HEX, "docker://docker.io/library/app@sha256:" HEX},
        {"host:5000/app:1@sha256:" HEX, "docker://host:5000/app@sha256:" HEX},
        {"oci:/no/such//folder/", "oci:/no/such/folder"},
        {"oci:///no/such/folder:v1", "oci:/no/such/folder:v1"},
        {"oci-archive:/no/such.tar", "docker-archive:/no/such.tar"},
        {"/no/such.tar:host:5000/app:1", "docker-archive:/no/such.tar:host:5000/app:1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_normalizes(cases[i][0], cases[i][1]);
}

static void assert_refused(const char *text, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(image_reference_normalize(text, &error));
    g_assert_error(error, HUTCH_ERROR, ERROR_INVALID);
    assert_says(error, words);
    g_assert_null(strstr(error->message, "hunter2"));
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {" ", "empty"},
        {"Python", "lower case"},
        {"Alice/app", "lower case"},
        {"python:", "the tag"},
        {"python:-1", "the tag"},
        {"python:3?x=/../..", "is not an image's reference"},
        {"python 3.12", "letters and digits"},
        {"a\033[2Jb", "a\\\\x1b.2Jb"},
        {"host.example/../app", "letters and digits"},
        {"host.example/", "name is missing"},
        {"host_1.example/app", "no host name"},
        {"host:99999/app", "the port"},
        {"host:http/app", "the port"},
        {"https://ghcr.io/a/b", "no scheme"},
        {"alice:hunter2@host.example/app", "docker login"},
        {"docker://alice:hunter2@host.example/app", "docker login"},
        {"app@sha256:1234", "64 lower-case hex digits"},
        {"app@sha512:" HEX HEX, "\"sha256:\""},
        {HEX, "an id alone"},
        {"oci:layout", "absolute"},
        {"./app", "absolute"},
        {"app.tar.gz", "absolute"},
        {"docker-daemon:app:1", "docker save"},
        {"a/" HEX HEX HEX HEX, "255"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    g_autofree char *huge = g_strnfill(1 << 20, 'a');
    assert_refused(huge, "at most");
}

static void test_paths_with_colons(void)
{
    g_autofree char *folder = g_build_filename(test_folder(), "built 12:30", NULL);
    g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
    g_autofree char *bare = g_strconcat(folder, "/:app:1", NULL);
    g_autofree char *expected = g_strconcat("oci:", folder, ":app:1", NULL);
    assert_normalizes(bare, expected);
}

static void test_stamps(void)
{
    const char *folder = test_folder();
    g_autofree char *index = g_build_filename(folder, "index.json", NULL);
    g_autofree char *reference = g_strconcat("oci:", folder, ":v1", NULL);
    g_assert_true(g_file_set_contents(index, "1", -1, NULL));
    g_autofree char *first = image_reference_stamp(reference);
    g_autofree char *again = image_reference_stamp(reference);
    g_assert_true(g_file_set_contents(index, "2", -1, NULL));
    g_autofree char *changed = image_reference_stamp(reference);
    g_assert_cmpstr(first, ==, again);
    g_assert_cmpstr(first, !=, changed);
    g_assert_null(image_reference_stamp("docker://host.example/app:1"));
}

static void test_trusted_urls(void)
{
    static const struct {
        const char *text;
        bool trusted;
    } cases[] = {
        {"https://host.example/token", true}, {"http://host.example/token", false},
        {"http://127.8.0.1:5000", true},      {"http://[::1]:5000", true},
        {"http://LOCALHOST", true},           {"http://127.0.0.1.example", false},
        {"http://localhost.example", false},  {"http://lab.example:5000/token", true},
        {"http://lab.example:5001", false},   {"http://plain.example:80", true},
    };
    char *insecure[] = {"lab.example:5000", "http://Plain.example/", NULL};
    g_auto(Url) url = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_true(url_parse(cases[i].text, &url, NULL));
        g_assert_cmpint(url_is_trusted(&url, insecure), ==, cases[i].trusted);
    }
    static const char *const bad[] = {
        "", "host.example", "file:///token", "ftp://host.example", "http://localhost@host.example",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(url_parse(bad[i], &url, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reference/spellings", test_spellings);
    g_test_add_func("/reference/mistakes", test_mistakes);
    g_test_add_func("/reference/paths-with-colons", test_paths_with_colons);
    g_test_add_func("/reference/stamps", test_stamps);
    g_test_add_func("/url/trusted", test_trusted_urls);
    return g_test_run();
}

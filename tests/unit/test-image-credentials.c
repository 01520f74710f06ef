#include <errno.h>
#include <glib/gstdio.h>
#include <sys/wait.h>

#include "image/credentials.h"
#include "test-image.h"

#define ALICE "{'auth': 'YWxpY2U6cGE6c3M='}" /* alice:pa:ss */
#define HUB "https://index.docker.io/v1/"

/* Writes below the test's own home, with " for each '. */
static void write_file(const char *name, const char *content)
{
    g_autofree char *path = g_build_filename(g_getenv("HOME"), name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *text = g_strdelimit(g_strdup(content), "'", '"');
    g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
    g_assert_true(
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0700, NULL));
}

static void set_path(const char *variable, const char *name)
{
    g_autofree char *path = g_build_filename(g_getenv("HOME"), name, NULL);
    g_setenv(variable, path, true);
}

static void isolate(void)
{
    g_unsetenv("DOCKER_CONFIG");
    g_unsetenv("REGISTRY_AUTH_FILE");
    g_unsetenv("XDG_CONFIG_HOME");
    g_setenv("HOME", test_folder(), true);
    set_path("XDG_RUNTIME_DIR", "run");
    set_path("PATH", "bin");
}

static void assert_login(const char *registry, const char *username, const char *secret)
{
    g_autoptr(GError) error = NULL;
    g_auto(RegistryLogin) login = {0};
    credentials_find(registry, "team/app", WAIT_FOREVER, &login, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(login.username, ==, username);
    g_assert_cmpstr(login.secret, ==, secret);
}

static void assert_fails(Wait wait, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_auto(RegistryLogin) login = {0};
    g_assert_false(credentials_find("r.example", "team/app", wait, &login, &error));
    assert_says(error, words);
    g_assert_null(strstr(error->message, "hunter2"));
}

static void test_keys(void)
{
    static const struct {
        const char *key;
        const char *registry;
        bool fits;
    } cases[] = {
        {HUB, "docker.io", true},
        {"index.docker.io", "docker.io", true},
        {"docker.io", "docker.io", true},
        {"r.example", "r.example", true},
        {"https://R.example", "r.example", true},
        {"http://r.example:5000/v2/", "r.example:5000", true},
        {"r.example/", "r.example", true},
        {"r.example/team", "r.example", true},
        {"r.example/team/app", "r.example", true},
        {"r.example/tea", "r.example", false},
        {"r.example", "r.example:5000", false},
        {"r.example", "r.example.org", false},
        {HUB, "r.example", false},
    };
    isolate();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strdup_printf("{'auths': {'%s': " ALICE "}}", cases[i].key);
        write_file(".docker/config.json", text);
        assert_login(cases[i].registry, cases[i].fits ? "alice" : NULL,
                     cases[i].fits ? "pa:ss" : NULL);
    }
}

static void test_entries(void)
{
    isolate();
    assert_login("a", NULL, NULL);
    write_file(".docker/config.json", "\n");
    assert_login("a", NULL, NULL);
    write_file(".docker/config.json",
               "\xef\xbb\xbf{'auths': {\r\n"
               "'a': {'username': 'bob', 'password': 'pw'},"
               "'b': {'auth': 'MDAwMDo=', 'identitytoken': 'refresh'},"
               "'c': {},"
               "'d': {'auth': 'Ym9iOnB3Cg=='},"
               "'e/team': " ALICE ", 'e': {'username': 'bob', 'password': 'pw'}}}");
    assert_login("a", "bob", "pw");
    assert_login("b", NULL, "refresh");
    assert_login("c", NULL, NULL);
    assert_login("d", "bob", "pw");
    assert_login("e", "alice", "pa:ss");
}

static void test_files(void)
{
    static const char *const rising[] = {".config/containers/auth.json", "run/containers/auth.json",
                                         ".docker/config.json", "other/config.json", "named.json"};
    isolate();
    for (size_t i = 0; i < G_N_ELEMENTS(rising); i++) {
        g_autofree char *text =
            g_strdup_printf("{'auths': {'r': {'identitytoken': '%s'}}}", rising[i]);
        write_file(rising[i], text);
        if (g_str_has_prefix(rising[i], "other"))
            set_path("DOCKER_CONFIG", "other");
        set_path("REGISTRY_AUTH_FILE", "named.json");
        assert_login("r", NULL, rising[i]);
    }
}

static void test_malformed_files(void)
{
    isolate();
    write_file(".docker/config.json", "{'auths': {'r.example': {'password': hunter2}}}");
    assert_fails(WAIT_FOREVER, "config.json is not a valid JSON object");
    write_file(".docker/config.json", "{'auths': {'r.example': {'auth': 'alice:hunter2'}}}");
    assert_fails(WAIT_FOREVER, "base64");
}

static void test_helpers(void)
{
    isolate();
    write_file(
        "bin/docker-credential-echo",
        "#!/bin/sh\nread server\necho '{\\'Username\\':\\'$1\\',\\'Secret\\':\\'$server\\'}'");
    write_file("bin/docker-credential-token",
               "#!/bin/sh\necho '{\\'Username\\':\\'<token>\\',\\'Secret\\':\\'refresh\\'}'");
    write_file("bin/docker-credential-empty",
               "#!/bin/sh\necho credentials not found in native keychain; exit 1");
    write_file(".docker/config.json",
               "{'credsStore': 'echo', 'auths': {'https://a': {}, 'd': " ALICE ", 'e': " ALICE "},"
               "'credHelpers': {'b': 'token', 'c': 'empty', 'd': 'empty', 'e': 'absent'}}");
    assert_login("docker.io", "get", HUB);
    assert_login("r.example", "get", "r.example");
    assert_login("a", "get", "https://a");
    assert_login("b", NULL, "refresh");
    assert_login("c", NULL, NULL);
    assert_login("d", "alice", "pa:ss");
    assert_login("e", "alice", "pa:ss");
}

static void test_broken_helpers(void)
{
    isolate();
    write_file(".docker/config.json", "{'credsStore': 'store'}");
    assert_fails(WAIT_FOREVER, "cannot run docker-credential-store");
    write_file("bin/docker-credential-store", "#!/bin/sh\necho bad key hunter2; exit 1");
    assert_fails(WAIT_FOREVER, "docker-credential-store failed");
    write_file("bin/docker-credential-store", "#!/bin/sh\nexec /bin/sleep 600");
    assert_fails(wait_at_most(WAIT_FOREVER, 100), "gave no answer");
    g_assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    write_file(".docker/config.json", "{'credsStore': '/../store'}");
    assert_fails(WAIT_FOREVER, "cannot hold");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/credentials/keys", test_keys);
    g_test_add_func("/credentials/entries", test_entries);
    g_test_add_func("/credentials/files", test_files);
    g_test_add_func("/credentials/malformed-files", test_malformed_files);
    g_test_add_func("/credentials/helpers", test_helpers);
    g_test_add_func("/credentials/broken-helpers", test_broken_helpers);
    return g_test_run();
}

#include <signal.h>

#include "plugin/process.h"

static PluginProcess *start(const char *script)
{
    g_autoptr(GError) error = NULL;
    PluginProcess *process =
        plugin_process_start("demo", (Spawn){(char *[]){"sh", "-c", (char *)script, NULL}}, &error);
    g_assert_no_error(error);
    return process;
}

static json_t *echo(void *heard, const char *method, json_t *params, G_GNUC_UNUSED GError **error)
{
    g_string_append(heard, method);
    return json_incref(params);
}

static void test_a_call_hears_only_its_own_requests(void)
{
    g_autoptr(PluginProcess) process =
        start("read call; echo '{\"method\": \"other\", \"params\": {\"call\": 2}}';"
              "echo '{\"id\": \"a\", \"method\": \"ask\", \"params\": {\"call\": 1}}';"
              "read reply; echo \"{\\\"id\\\": 1, \\\"result\\\": [$call, $reply]}\"");
    g_autoptr(GString) heard = g_string_new(NULL);
    json_auto_t *result = plugin_call(process, "greet", NULL, (PluginListener){echo, heard},
                                      wait_at_most(WAIT_FOREVER, 20000), NULL);
    g_assert_cmpstr(heard->str, ==, "ask");
    g_assert_cmpstr(json_get_string(json_array_get(result, 0), "method"), ==, "greet");
    g_assert_cmpstr(json_get_string(json_array_get(result, 1), "id"), ==, "a");
}

static void test_faults_have_their_own_messages(void)
{
    static const struct {
        const char *script, *message;
        ErrorKind kind;
        int64_t patience;
    } cases[] = {
        {"read call; echo broken >&2; exit 3", "*status 3*broken", ERROR_GUEST},
        {"sleep 60 & kill -9 $$", "*signal 9", ERROR_GUEST},
        {"echo hello; sleep 60", "*other than JSON-RPC*hello", ERROR_GUEST},
        {"cat /dev/zero", "*more than 96 MiB", ERROR_GUEST},
        {"cat > /dev/null", "no answer from plugin demo*", ERROR_TIMEOUT, 100},
        {"read call; echo '{\"id\": 1, \"error\": {\"message\": \"gone\", \"data\": "
         "{\"code\": \"no_such_file\"}}}'",
         "plugin demo: gone", ERROR_NO_SUCH_FILE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(PluginProcess) process = start(cases[i].script);
        Wait wait = wait_at_most(WAIT_FOREVER, cases[i].patience ?: 20000);
        g_assert_null(plugin_call(process, "greet", NULL, (PluginListener){0}, wait, &error));
        g_assert_error(error, HUTCH_ERROR, (int)cases[i].kind);
        g_assert_true(g_pattern_match_simple(cases[i].message, error->message));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_test_add_func("/plugin/requests", test_a_call_hears_only_its_own_requests);
    g_test_add_func("/plugin/faults", test_faults_have_their_own_messages);
    return g_test_run();
}

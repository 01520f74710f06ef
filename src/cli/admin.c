/* The commands about the daemon and its host. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/print.h"

static json_t *new_check(const char *status, const char *detail, const char *fix)
{
    return json_pack("{ss ss so so}", "name", "hutchd", "status", status, "detail",
                     json_from_text(detail), "fix", json_from_text(fix));
}

static json_t *check_daemon(const json_t *daemon)
{
    const char *version = json_get_string(daemon, "version") ?: "unknown";
    g_autofree char *detail = g_strdup_printf(
        "version %s, process %d, in %s", version,
        (int)json_integer_value(json_object_get(daemon, "pid")), json_get_string(daemon, "home"));
    if (strcmp(version, HUTCH_VERSION) == 0)
        return new_check("ok", detail, NULL);
    return new_check("warning", detail,
                     "this client is version " HUTCH_VERSION "; run `hutch shutdown`, which stops "
                     "all sandboxes, and the next command starts a daemon to match");
}

static json_t *gather_checks(void)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *daemon = api_call(NULL, &error, "GET /v1");
    json_auto_t *answer = daemon ? api_call(NULL, &error, "GET /v1/doctor") : NULL;
    json_t *checks = json_array();
    if (daemon)
        json_array_append_new(checks, check_daemon(daemon));
    if (answer)
        json_array_extend(checks, json_object_get(answer, "checks"));
    else
        json_array_append_new(checks, new_check("failed", error->message, NULL));
    return checks;
}

static void print_indented(const char *label, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            print_line("%-9s%s", line == lines ? label : "", *line);
}

static void print_check(const json_t *check)
{
    g_autofree char *finding =
        g_strdup_printf("%s: %s", json_get_string(check, "name"), json_get_string(check, "detail"));
    print_indented(json_get_string(check, "status"), finding);
    print_indented("    fix:", json_get_string(check, "fix") ?: "");
}

bool do_doctor(Invocation *invocation, G_GNUC_UNUSED GError **error)
{
    json_auto_t *checks = gather_checks();
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (g_strcmp0(json_get_string(check, "status"), "failed") == 0)
            invocation->status = 1;
        if (!invocation->values[OPTION_JSON])
            print_check(check);
    }
    if (invocation->values[OPTION_JSON])
        print_json(checks);
    return true;
}

static bool ask_to_listen(const json_t *server, GError **error)
{
    json_auto_t *listener = api_call(server, error, "PUT /v1/listener");
    const char *url = json_get_string(listener, "url");
    const char *warning = json_get_string(listener, "warning");
    if (url)
        print_line("%s", url);
    if (warning)
        print_notice("warning: %s", warning);
    return listener != NULL;
}

bool do_serve(Invocation *invocation, GError **error)
{
    json_auto_t *server = invocation_body(invocation, LISTEN_OPTIONS);
    g_autofree char *text = json_object_size(server) ? json_text(server) : NULL;
    bool detach = invocation->values[OPTION_DETACH];
    auto_fd running = daemon_connect(detach, detach ? error : NULL);
    if (!detach && (running < 0 || !text))
        return daemon_execute(text, error);
    if (running < 0 || (text && !ask_to_listen(server, error)))
        return false;
    if (!detach)
        print_notice("a daemon was running already, and keeps to this until it ends");
    return true;
}

bool do_shutdown(G_GNUC_UNUSED Invocation *invocation, GError **error)
{
    g_autoptr(GError) failure = NULL;
    auto_http http = HTTP_CLOSED;
    http.fd = daemon_connect(false, &failure);
    if (http.fd < 0 && error_kind(failure) != ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    /* A daemon that hangs up, or listens no more, may be on its way out already. */
    if (http.fd >= 0 && !api_open(&http, "POST /v1/shutdown", NULL, &failure) && !http.broken) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    http_close(&http);
    return daemon_wait_until_gone(error);
}

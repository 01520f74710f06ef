/* `hutch runner` lends this machine to a server, and `hutch runners` keeps the server's list. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/paths.h"
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"
#include "cli/request.h"

/* Takes a secret out of the environment, which commands on the provider "local" would inherit. */
static void take_secret(json_t *body, const char *key, const char *variable)
{
    const char *value = g_getenv(variable);
    if (value && *value && !json_object_get(body, key))
        json_object_set_new(body, key, json_from_text(value));
    g_unsetenv(variable);
}

bool do_runner(Invocation *invocation, GError **error)
{
    json_auto_t *body = invocation_body(invocation, RUNNER_OPTIONS);
    take_secret(body, "token", "HUTCH_RUNNER_TOKEN");
    take_secret(body, "llm_api_key", "HUTCH_LLM_API_KEY");
    if (!json_object_get(body, "server") || !json_object_get(body, "token"))
        return fail(
            error, ERROR_INVALID,
            "a runner needs --server and --token; `hutch runners add NAME` on the server prints the line");
    json_t *sandbox = request_sandbox(invocation, error);
    if (!sandbox)
        return false;
    json_object_set_new(body, "sandbox", sandbox);
    g_autofree char *text = json_text(body);
    g_autofree char *program = path_of_program("hutch-runner");
    auto_fd fd = memfd_create("hutch-runner-options", MFD_CLOEXEC);
    if (fd >= 0 && fd_write(fd, text, strlen(text), WAIT_FOREVER) && dup2(fd, STDIN_FILENO) >= 0)
        execl(program, program, json_get_string(body, "name"), NULL);
    return fail_errno(error, "cannot run %s", program);
}

/* `request` is followed by the runner's name if there is one, and by whom it acts for. */
static json_t *call(const Invocation *invocation, const char *request, const char *name,
                    const json_t *body, GError **error)
{
    const char *user = json_string_value(invocation->values[OPTION_AS_USER]);
    g_autofree char *segment = name ? api_request("/%s", name) : NULL;
    g_autofree char *query = user ? api_request("?user=%s", user) : NULL;
    g_autofree char *line = g_strconcat(request, segment ?: "", query, NULL);
    auto_http http = HTTP_CLOSED;
    return api_open(&http, line, body, error) ? api_read(&http, error) : NULL;
}

static char *cell_state(const json_t *runner, const char *key)
{
    return g_strdup(json_is_true(json_object_get(runner, key)) ? "connected" : "away");
}

static void print_routing(const json_t *routing)
{
    const char *runner = json_get_string(routing, "runner");
    const char *place = runner ?: json_get_string(routing, "provider");
    if (json_get_string(routing, "problem"))
        print_notice("%s", json_get_string(routing, "problem"));
    else if (place)
        print_notice("tools act on the %s %s", runner ? "runner" : "provider", place);
}

static bool list(Invocation *invocation, G_GNUC_UNUSED const char *const *words, GError **error)
{
    static const Column columns[] = {
        {"NAME", cell_text, "name"},
        {"USER", cell_text, "user"},
        {"STATE", cell_state, "connected"},
        {"TOKEN", cell_text, "token_kind"},
        {"SYNC", cell_text, "sync"},
        {"PROGRAM", cell_text, "program"},
        {"PROVIDER", cell_text, "provider"},
        {"MODEL", cell_text, "llm_model"},
        {NULL},
    };
    json_auto_t *answer = call(invocation, "GET /v1/runners", NULL, NULL, error);
    json_auto_t *routing = answer ? call(invocation, "GET /v1/routing", NULL, NULL, error) : NULL;
    if (routing)
        report_rows(invocation, columns, json_object_get(answer, "runners"));
    if (routing && !invocation_first_of(invocation, WITH(JSON) | WITH(QUIET)))
        print_routing(routing);
    return routing != NULL;
}

static bool use(Invocation *invocation, const char *const *words, GError **error)
{
    const char *choice = g_str_equal(words[0], "-") ? NULL : words[0];
    json_auto_t *body = json_pack("{s:s?}", "active_runner", choice);
    json_auto_t *routing = call(invocation, "PUT /v1/routing", NULL, body, error);
    if (routing)
        (invocation->values[OPTION_JSON] ? print_json : print_routing)(routing);
    return routing != NULL;
}

static bool add(Invocation *invocation, const char *const *words, GError **error)
{
    json_auto_t *body = json_pack("{s:s}", "name", words[0]);
    json_auto_t *runner = call(invocation, "POST /v1/runners", NULL, body, error);
    if (runner && invocation->values[OPTION_JSON]) {
        print_json(runner);
    } else if (runner) {
        bool is_local =
            g_str_has_prefix(json_get_string(runner, "server") ?: "", "ws://127.0.0.1:");
        print_notice("run this on the runner's machine; the token is not shown again%s",
                     is_local ? "\n(only this machine can join, until sandbox.public_url names it)"
                              : "");
        print_line("%s", json_get_string(runner, "join"));
    }
    return runner != NULL;
}

static bool remove_one(Invocation *invocation, const char *const *words, GError **error)
{
    json_auto_t *answer = call(invocation, "DELETE /v1/runners", words[0], NULL, error);
    return answer != NULL;
}

/* Takes over `changes`. */
static bool change(const Invocation *invocation, const char *name, json_t *changes, GError **error)
{
    json_auto_t *body = changes;
    json_auto_t *runner = call(invocation, "PATCH /v1/runners", name, body, error);
    if (runner && invocation->values[OPTION_JSON])
        print_json(runner);
    return runner != NULL;
}

static bool assign(Invocation *invocation, const char *const *words, GError **error)
{
    const char *user = g_str_equal(words[1], "-") ? NULL : words[1];
    return change(invocation, words[0], json_pack("{s:s?}", "user", user), error);
}

static bool switch_sync(Invocation *invocation, const char *const *words, GError **error)
{
    bool on = g_str_equal(words[1], "on");
    if (!on && !g_str_equal(words[1], "off"))
        return fail(error, ERROR_INVALID, "sync is on or off, not \"%s\"", words[1]);
    return change(invocation, words[0], json_pack("{s:b}", "sync", on), error);
}

typedef struct {
    Verb usage;
    bool (*run)(Invocation *invocation, const char *const *words, GError **error);
} RunnersVerb;

static const RunnersVerb verbs[] = {
    {{"list", "", 0, 0}, list},
    {{"use", "CHOICE", 1, 1}, use},
    {{"add", "NAME", 1, 1}, add},
    {{"rm", "NAME", 1, 1}, remove_one},
    {{"assign", "NAME USER", 2, 2}, assign},
    {{"sync", "NAME on|off", 2, 2}, switch_sync},
};

const Verbs runners_verbs = VERBS("runners", verbs);

bool do_runners(Invocation *invocation, GError **error)
{
    if (!invocation->operand_count)
        return list(invocation, NULL, error);
    const RunnersVerb *verb = verb_find(&runners_verbs, invocation, error);
    return verb && verb->run(invocation, invocation->operands + 1, error);
}

/* The commands about who may come in, and who has. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"

enum {
    DETAIL_WIDTH = 100
};

static char *cell_user(const json_t *row, const char *key)
{
    return cell_text(row, key)
               ?: g_strdup(json_object_get(row, "anonymous") ? "(nobody)" : "(operator)");
}

static bool create_token(Invocation *invocation, GError **error)
{
    json_auto_t *body = invocation_body(invocation, TOKEN_OPTIONS);
    json_auto_t *token = api_call(body, error, "POST /v1/tokens");
    if (!token)
        return false;
    const char *user = json_get_string(token, "user");
    if (invocation->values[OPTION_JSON]) {
        print_json(token);
        return true;
    }
    print_line("%s", json_get_string(token, "token"));
    print_notice("token %s acts for %s; it cannot be shown again", json_get_string(token, "id"),
                 user ?: "the operator and any user");
    return true;
}

bool do_token(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", cell_text, "id"},
        {"NAME", cell_text, "name"},
        {"USER", cell_user, "user"},
        {"CREATED", cell_time, "created_at"},
        {"EXPIRES", cell_time, "expires_at"},
        {"USED", cell_time, "used_at"},
        {NULL},
    };
    const char *verb = invocation->operands[0] ?: "list";
    bool alone = invocation->operand_count <= 1;
    if (alone && g_str_equal(verb, "create"))
        return create_token(invocation, error);
    const char *stray = invocation_first_of(invocation, TOKEN_OPTIONS);
    if (!stray && alone && g_str_equal(verb, "list"))
        return report_listing(invocation, "GET /v1/tokens", "tokens", columns, error);
    if (!stray && !alone && g_str_equal(verb, "revoke"))
        return request_each(invocation, "DELETE /v1/tokens/%s", invocation->operands + 1, NULL,
                            error);
    return fail(error, ERROR_INVALID,
                "the usage is `hutch token create [OPTIONS]`, `hutch token list` or "
                "`hutch token revoke ID...`");
}

/* `route`, with a parameter for each option of `set` that was given. */
static char *with_query(const char *route, const Invocation *invocation, OptionSet set)
{
    GString *request = g_string_new(route);
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        const json_t *value = set >> id & 1 ? invocation->values[id] : NULL;
        if (!value)
            continue;
        g_autofree char *text =
            json_is_string(value) ? g_strdup(json_string_value(value)) : json_text(value);
        g_string_append_printf(request, "%c%s=", strchr(request->str, '?') ? '&' : '?',
                               options[id].name + 2);
        g_string_append_uri_escaped(request, text, NULL, false);
    }
    return g_string_free(request, false);
}

static char *cell_may(const json_t *who, G_GNUC_UNUSED const char *key)
{
    bool on_host = json_is_true(json_object_get(who, "on_host"));
    if (!json_array_size(json_object_get(who, "tools")))
        return g_strdup("use no tools");
    if (json_get_string(who, "runner") && json_is_true(json_object_get(who, "may_execute")))
        return g_strdup("run code on a runner");
    if (json_is_true(json_object_get(who, "may_execute")))
        return g_strdup(on_host ? "run code on the host" : "run code in a sandbox");
    return g_strdup(on_host ? "work on files in their own folders, but run no code"
                            : "work on files in a sandbox, but run no code");
}

bool do_whoami(Invocation *invocation, GError **error)
{
    static const Column lines[] = {
        {"User", cell_user, "user"},
        {"Role", cell_text, "role"},
        {"Runtime", cell_text, "runtime"},
        {"Provider", cell_text, "provider"},
        {"Runner", cell_text, "runner"},
        {"May", cell_may},
        {"Tools", cell_text, "tools"},
        {"Problem", cell_text, "problem"},
        {NULL},
    };
    g_autofree char *request = with_query("GET /v1/whoami", invocation, WITH(AS_USER));
    auto_http http = HTTP_CLOSED;
    json_auto_t *who = api_open(&http, request, NULL, error) ? api_read(&http, error) : NULL;
    return report_record(invocation, lines, who);
}

static char *cell_what(const json_t *entry, G_GNUC_UNUSED const char *key)
{
    return cell_text(entry, "tool")
               ?: cell_text(entry, "request")
               ?: g_strjoin(" ", json_get_string(entry, "event"), json_get_string(entry, "action"),
                            NULL);
}

static char *cell_detail(const json_t *entry, G_GNUC_UNUSED const char *key)
{
    const json_t *object = json_object_get(entry, "arguments") ?: json_object_get(entry, "changes")
                                                               ?: json_object_get(entry, "subject");
    char *text = cell_text(json_object_get(entry, "error"), "message");
    if (!text && object)
        text = json_text(object);
    if (text)
        text_cut(text, DETAIL_WIDTH);
    return text;
}

bool do_audit(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"TIME", cell_text, "time"},
        {"USER", cell_user, "user"},
        {"SESSION", cell_text, "session"},
        {"FROM", cell_text, "peer"},
        {"WHAT", cell_what},
        {"OUTCOME", cell_text, "outcome"},
        {"DETAIL", cell_detail},
        {NULL},
    };
    g_autofree char *request = with_query("GET /v1/audit", invocation, AUDIT_OPTIONS);
    return report_listing(invocation, request, "entries", columns, error);
}

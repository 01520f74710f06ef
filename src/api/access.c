/* Who may come in, and who has: tokens, the listener, the audit log and the settings. */

#include "api/handlers.h"
#include "session/router.h"
#include "tool/table.h"

enum {
    ENTRIES_DEFAULT = 100,
    ENTRIES_MAX = 10000,
};

/* Takes over `subject`. */
void record_change(const Request *request, const char *event, const char *action, json_t *subject)
{
    const Api *api = request_context(request);
    audit_record(api->audit, request_principal(request),
                 json_pack("{s:s, s:s, s:o, s:s}", "event", event, "action", action, "subject",
                           subject, "outcome", "ok"));
}

bool get_tokens(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    return respond_list(request, STATUS_OK, "tokens", tokens_list(api->tokens));
}

bool post_token(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(TokenOrder, user, read_string),
        FIELD(TokenOrder, name, read_string),
        FIELD(TokenOrder, ttl, read_duration, .min = 1),
        {0},
    };
    const Api *api = request_context(request);
    TokenOrder order = {0};
    g_autofree char *secret = NULL;
    json_t *token = request_read_body(request, fields, &order, error)
                        ? tokens_create(api->tokens, order, &secret, error)
                        : NULL;
    fields_clear(fields, &order);
    if (!token)
        return false;
    record_change(request, "token", "create", json_copy(token));
    json_object_set_new(token, "token", json_string(secret));
    request_add_response_header(request, "Cache-Control", "no-store");
    return respond_json(request, STATUS_CREATED, token);
}

bool delete_token(Request *request, GError **error)
{
    const Api *api = request_context(request);
    json_t *token =
        tokens_revoke(api->tokens, request_segment(request, 0), request_socket(request), error);
    if (token)
        record_change(request, "token", "revoke", token);
    return token && respond_nothing(request);
}

bool get_listener(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    return respond_json(request, STATUS_OK, listener_describe(api->listener));
}

bool put_listener(Request *request, GError **error)
{
    const Api *api = request_context(request);
    if (*request_principal(request)->token)
        return fail(error, ERROR_FORBIDDEN, "the listener is changed only over the Unix socket");
    json_auto_t *overrides = request_body(request, error);
    if (!overrides || !listener_apply(api->listener, overrides, error))
        return false;
    record_change(request, "listener", "set", listener_describe(api->listener));
    return get_listener(request, error);
}

bool get_config(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    return respond_json(request, STATUS_OK, settings_describe(api->settings));
}

bool patch_config(Request *request, GError **error)
{
    const Api *api = request_context(request);
    json_auto_t *patch = request_body(request, error);
    json_auto_t *changes = patch ? settings_change(api->settings, patch, error) : NULL;
    if (json_object_size(changes))
        audit_settings(api->audit, request_principal(request), changes);
    return changes && get_config(request, error);
}

static json_t *new_check(const char *name, const char *status, const char *detail, const char *fix)
{
    return json_pack("{s:s, s:s, s:o, s:s?}", "name", name, "status", status, "detail",
                     json_from_text(detail), "fix", fix);
}

static void add_mode_check(const Api *api, json_t *checks)
{
    g_autoptr(GError) problem = NULL;
    Provider *provider = provider_for_options(api->preparer, &(SandboxOptions){0}, &problem);
    if (!provider || (provider->admit && !provider->admit(provider, NULL, WAIT_FOREVER, &problem)))
        json_array_append_new(
            checks, new_check("provider", "failed", problem->message,
                              "load its plugin, or `hutch config set sandbox.mode` another"));
}

void add_access_checks(const Api *api, json_t *checks)
{
    g_autoptr(GError) mistake = NULL;
    if (!settings_check(api->settings, &mistake))
        json_array_append_new(
            checks, new_check("settings", "failed", mistake->message,
                              "mend the file; until then, the last good settings still hold"));
    add_mode_check(api, checks);
    json_auto_t *listener = listener_describe(api->listener);
    const char *url = json_get_string(listener, "url");
    const char *warning = json_get_string(listener, "warning");
    if (warning)
        json_array_append_new(checks, new_check("listener", url ? "warning" : "failed", warning,
                                                "see `hutch serve --help`"));
    else if (url)
        json_array_append_new(checks, new_check("listener", "ok", url, NULL));
}

static json_t *name_tools(Sessions *sessions, const Caller *caller, GError **error)
{
    json_auto_t *tools = tools_list(sessions, caller, FORMAT_MCP, error);
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(tools); i++)
        json_array_append(names, json_object_get(json_array_get(tools, i), "name"));
    return names;
}

bool get_whoami(Request *request, GError **error)
{
    const Api *api = request_context(request);
    g_auto(Caller) caller = {0};
    const Principal *principal = &caller.principal;
    if (!requested_principal(request, &caller.principal, error))
        return false;
    g_autoptr(Config) config = settings_get(api->settings);
    g_autoptr(GError) problem = NULL;
    g_autoptr(Session) session = session_find(api->sessions, &caller, &problem);
    bool is_open = session && router_check_place(session, &problem);
    json_t *tools = is_open ? name_tools(api->sessions, &caller, &problem) : json_array();
    Provider *provider = session ? session->provider : NULL;
    bool on_host =
        provider && provider_profile(provider, wait_at_most(WAIT_FOREVER, 0)).lacks_isolation;
    const char *role = principal_is_operator(principal)        ? "operator"
                       : principal_is_admin(principal, config) ? "admin"
                                                               : "member";
    return respond_json(
        request, STATUS_OK,
        json_pack("{s:s?, s:s, s:s?, s:s, s:s?, s:s?, s:b, s:b, s:o, s:o}", "user",
                  principal_user(principal), "role", role, "token",
                  *principal->token ? principal->token : NULL, "runtime",
                  runtime_names[config->computer_use.runtime], "provider",
                  provider ? provider->name : NULL, "runner", session ? session->runner : NULL,
                  "on_host", on_host, "may_execute", is_open && provider && session->may_execute,
                  "tools", tools, "problem", json_from_text(problem ? problem->message : NULL)));
}

typedef struct {
    char *user;
    json_t *members;
    int64_t since;
    uint64_t limit;
} AuditQuery;

static bool read_member(const Field *field, json_t *value, void *member, GError **error)
{
    int index = 0;
    json_object_set(*(json_t **)member, field->name, value);
    return !field->choices || read_choice(field, value, &index, error);
}

bool get_audit(Request *request, GError **error)
{
    static const char *const outcomes[] = {"ok", "failed", "refused", "cancelled", NULL};
    static const Field fields[] = {
        FIELD(AuditQuery, user, read_string),
        FIELD_AS("session", AuditQuery, members, read_member),
        FIELD_AS("event", AuditQuery, members, read_member),
        FIELD_AS("tool", AuditQuery, members, read_member),
        FIELD_AS("token", AuditQuery, members, read_member),
        FIELD_AS("outcome", AuditQuery, members, read_member, .choices = outcomes),
        FIELD(AuditQuery, since, read_duration),
        FIELD(AuditQuery, limit, read_query_count),
        {0},
    };
    const Api *api = request_context(request);
    json_auto_t *members = json_object();
    AuditQuery query = {.members = members, .limit = ENTRIES_DEFAULT};
    Principal principal = *request_principal(request);
    bool understood = request_read_query(request, fields, &query, error) &&
                      principal_act_for(&principal, query.user, error);
    g_free(query.user);
    if (!understood)
        return false;
    if (query.limit > ENTRIES_MAX)
        return fail(error, ERROR_INVALID, "limit: must be at most %d", ENTRIES_MAX);
    settings_check(api->settings, NULL); /* a change of the file is recorded when it is noticed */
    AuditFilter filter = {members, query.since ? MAX(wall_clock_ms() - query.since, 0) : 0,
                          query.limit};
    return respond_list(request, STATUS_OK, "entries", audit_read(api->audit, &principal, filter));
}

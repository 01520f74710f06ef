#include "tool/table.h"

#include "base/schema.h"
#include "base/text.h"
#include "tool/controls.h"
#include "tool/provided.h"

enum {
    AUDITED_TEXT_MAX = 1024
};

static const Tool *const tools[] = {
    &shell_tool,
    &process_tool,
    &python_tool,
    &read_file_tool,
    &write_file_tool,
    &edit_file_tool,
    &grep_tool,
    &upload_file_tool,
    &download_file_tool,
    &screenshot_tool,
    &mouse_tool,
    &keyboard_tool,
    &gamepad_tool,
    &browser_navigate_tool,
    &browser_read_tool,
    &browser_act_tool,
    &browser_tabs_tool,
    &browser_evaluate_tool,
    &browser_screenshot_tool,
    &vr_observe_tool,
    &vr_step_tool,
};

const char *const tool_format_names[] = {"mcp", "openai", "anthropic", NULL};

char **tools_names(void)
{
    char **names = g_new0(char *, G_N_ELEMENTS(tools) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++)
        names[i] = g_strdup(tools[i]->name);
    return names;
}

/* Of Tool. `wanted` is the name that a call asks for, or NULL for a listing. */
static GArray *tools_of(const Session *session, const char *wanted, Wait wait)
{
    GArray *all = g_array_new(false, false, sizeof(Tool));
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++)
        g_array_append_vals(all, tools[i], 1);
    json_t *own = session->provider ? provider_profile(session->provider, wait).tools : NULL;
    for (size_t i = 0; i < json_array_size(own); i++)
        g_array_append_vals(all, (Tool[]){provided_tool(json_array_get(own, i))}, 1);
    control_tools_add(all, session, wanted, wait);
    return all;
}

static bool check_offered(const Tool *tool, const Session *session, char **capabilities,
                          GError **error)
{
    const char *reason = NULL;
    if (!session->provider)
        reason = "computer_use.runtime is \"none\"";
    else if ((tool->flags & TOOL_SANDBOX_ONLY) && session->provider->is_host)
        reason = "it needs a sandbox, and this session works on the host";
    else if ((tool->flags & TOOL_EXECUTES) && !session->may_execute)
        reason = "it needs an admin, and this user is not in computer_use.admins";
    else if (tool->capability &&
             !g_strv_contains((const char *const *)capabilities, tool->capability))
        return fail(error, ERROR_FORBIDDEN, "%s is not offered: this session's sandbox has no %s",
                    tool->name, tool->capability);
    return !reason || fail(error, ERROR_FORBIDDEN, "%s is not offered: %s", tool->name, reason);
}

static json_t *describe(const Tool *tool, ToolFormat format)
{
    static const char *const schema_keys[] = {[FORMAT_MCP] = "inputSchema",
                                              [FORMAT_OPENAI] = "parameters",
                                              [FORMAT_ANTHROPIC] = "input_schema"};
    json_t *entry = json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                              tool->description, schema_keys[format],
                              json_deep_copy(tool->schema) ?: fields_schema(tool->parameters));
    if (format == FORMAT_MCP)
        json_object_set_new(entry, "annotations",
                            json_pack("{s:b}", "readOnlyHint", tool->flags & TOOL_READ_ONLY));
    return format == FORMAT_OPENAI ? json_pack("{s:s, s:o}", "type", "function", "function", entry)
                                   : entry;
}

json_t *tools_list(Sessions *sessions, const Caller *caller, ToolFormat format, GError **error)
{
    g_autoptr(Session) session = session_find(sessions, caller, error);
    g_auto(GStrv) capabilities = session ? session_capabilities(session, error) : NULL;
    if (!capabilities)
        return NULL;
    json_t *list = json_array();
    g_autoptr(GArray) all = tools_of(session, NULL, WAIT_FOREVER);
    for (unsigned i = 0; i < all->len; i++)
        if (check_offered(&g_array_index(all, Tool, i), session, capabilities, NULL))
            json_array_append_new(list, describe(&g_array_index(all, Tool, i), format));
    return list;
}

static const Tool *if_offered(const Session *session, const Tool *tool, GError **error)
{
    g_auto(GStrv) capabilities = session_capabilities(session, error);
    return capabilities && check_offered(tool, session, capabilities, error) ? tool : NULL;
}

static const Tool *find_offered(const Session *session, const GArray *all, const char *name,
                                GError **error)
{
    g_autofree const char **names = g_new0(const char *, all->len + 1);
    for (unsigned i = 0; i < all->len; i++) {
        const Tool *tool = &g_array_index(all, Tool, i);
        names[i] = tool->name;
        if (g_str_equal(names[i], name))
            return if_offered(session, tool, error);
    }
    g_autofree char *suggestion = text_suggestion(name, names);
    return fail_null(error, ERROR_NOT_FOUND, "there is no tool \"%.100s\"%s", name, suggestion);
}

static bool run(const Tool *tool, Call *call, json_t *arguments, GError **error)
{
    if (tool->control)
        return session_enter(call->session, call->wait, error) &&
               (call->sandbox = call->session->sandbox) &&
               control_tool_run(tool, call, arguments, error);
    if (tool->schema)
        return provided_check(tool, arguments, error) &&
               session_enter(call->session, call->wait, error) &&
               (call->sandbox = call->session->sandbox) &&
               provided_run(tool, call, arguments, error);
    g_autofree void *values = g_malloc0(tool->size);
    bool done = tool_read_arguments(tool, arguments, values, error) &&
                session_enter(call->session, call->wait, error) &&
                (call->sandbox = call->session->sandbox) && tool->run(call, values, error);
    fields_clear(tool->parameters, values);
    return done;
}

static json_t *perform(const Tool *tool, Session *session, json_t *arguments, Wait wait,
                       GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *content = json_array();
    json_auto_t *data = json_object();
    Call call = {session, NULL, wait, content, data};
    if (!run(tool, &call, arguments, &failure)) {
        if (error_kind(failure) == ERROR_CANCELLED)
            return fail_null(error, ERROR_CANCELLED, "%s", failure->message);
        call_say(&call, "Error: %s", failure->message);
        call_set(&call, "error", json_from_error(failure));
    }
    return json_pack("{s:O, s:O, s:b}", "content", content, "data", data, "is_error",
                     failure || call.is_error);
}

static json_t *abridge_text(const char *text, size_t size)
{
    if (size <= AUDITED_TEXT_MAX)
        return json_from_bytes(text, size);
    g_autofree char *start = g_strdup_printf("%.*s... (%zu bytes)", AUDITED_TEXT_MAX, text, size);
    return json_from_text(start);
}

static json_t *abridge(json_t *arguments)
{
    json_t *abridged = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (arguments, key, value) {
        g_autofree char *nested =
            json_is_array(value) || json_is_object(value) ? json_text(value) : NULL;
        if (strlen(key) > NAME_MAX || json_object_size(abridged) == 32)
            continue;
        json_object_set_new(abridged, key,
                            nested ? abridge_text(nested, strlen(nested))
                            : json_is_string(value)
                                ? abridge_text(json_string_value(value), json_string_length(value))
                                : json_incref(value));
    }
    return abridged;
}

static const char *outcome_of(const json_t *result, const GError *refusal, const json_t *cause)
{
    ErrorKind kind = error_kind_from_name(json_get_string(cause, "code"));
    if (kind == ERROR_FORBIDDEN || kind == ERROR_PERMISSION) /* as by the guard, or the fence */
        return "refused";
    if (refusal)
        return error_kind(refusal) == ERROR_CANCELLED ? "cancelled" : "refused";
    return json_is_true(json_object_get(result, "is_error")) ? "failed" : "ok";
}

/* `own` takes the place of the table's tool, unless it is NULL. */
static json_t *call_audited(Sessions *sessions, const Caller *caller, const char *name,
                            const Tool *own, json_t *arguments, Wait wait, GError **error)
{
    int64_t start = now_ms();
    g_autoptr(GError) refusal = NULL;
    g_autoptr(Session) session = session_find(sessions, caller, &refusal);
    g_autoptr(GArray) all = session && !own ? tools_of(session, name, wait) : NULL;
    const Tool *tool = !session ? NULL
                       : own    ? if_offered(session, own, &refusal)
                                : find_offered(session, all, name, &refusal);
    json_t *result = tool ? perform(tool, session, arguments, wait, &refusal) : NULL;
    const char *id = caller->session ?: "default";
    json_t *cause = refusal
                        ? json_from_error(refusal)
                        : json_incref(json_object_get(json_object_get(result, "data"), "error"));
    audit_record(
        sessions->audit, &caller->principal,
        json_pack("{s:s, s:o, s:o, s:s?, s:o, s:s, s:o?, s:I}", "event", "tool", "tool",
                  abridge_text(name, strlen(name)), "session", abridge_text(id, strlen(id)),
                  "sandbox", session && session->sandbox ? sandbox_id(session->sandbox) : NULL,
                  "arguments", abridge(arguments), "outcome", outcome_of(result, refusal, cause),
                  "error", cause, "ms", (json_int_t)(now_ms() - start)));
    if (refusal)
        g_propagate_error(error, g_steal_pointer(&refusal));
    return result;
}

json_t *tools_call(Sessions *sessions, const Caller *caller, const char *name, json_t *arguments,
                   Wait wait, GError **error)
{
    return call_audited(sessions, caller, name, NULL, arguments, wait, error);
}

json_t *tools_call_own(Sessions *sessions, const Caller *caller, const Tool *tool,
                       json_t *arguments, Wait wait, GError **error)
{
    return call_audited(sessions, caller, tool->name, tool, arguments, wait, error);
}

#include "tool/controls.h"

static void tool_clear(void *tool)
{
    json_decref(((Tool *)tool)->control);
}

static bool is_taken(const GArray *tools, const char *name)
{
    for (unsigned i = 0; i < tools->len; i++)
        if (g_str_equal(g_array_index(tools, Tool, i).name, name))
            return true;
    return false;
}

/* `method` is as controls_describe() gives it, or NULL for a tool that is only to be refused. */
static void add(GArray *tools, const json_t *control, const char *method_name, json_t *method)
{
    const char *control_name = json_get_string(control, "name");
    g_autofree char *name = g_strconcat(control_name, "_", method_name, NULL);
    /* A vendor's API refuses a whole request for one name that breaks this rule. */
    if (is_taken(tools, name) || !g_regex_match_simple("^[\\w-]{1,64}\\z", name, G_REGEX_RAW, 0))
        return;
    g_autofree char *help = g_strjoin("\n", json_get_string(method, "help") ?: "",
                                      json_get_string(control, "help"), NULL);
    json_t *own = json_pack("{s:s, s:s, s:s, s:s, s:O?}", "name", name, "help", g_strstrip(help),
                            "control", control_name, "method", method_name, "schema",
                            json_object_get(method, "parameters"));
    bool only_reads = json_is_true(json_object_get(method, "read_only"));
    Tool tool = {
        .name = json_get_string(own, "name"),
        .description = json_get_string(own, "help"),
        .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY | (only_reads ? TOOL_READ_ONLY : 0),
        .schema = json_object_get(own, "schema"),
        .control = own,
    };
    g_array_append_val(tools, tool);
}

static void add_control(GArray *tools, const Session *session, json_t *declared, const char *name,
                        const char *wanted_method, Wait wait)
{
    /* Who may not call it starts no worker either. */
    json_auto_t *control = session->may_execute
                               ? controls_describe(session->sessions->preparer->controls, declared,
                                                   name, NULL, wait, NULL)
                               : json_pack("{s:s, s:s}", "name", name, "problem", "");
    if (wanted_method && json_get_string(control, "problem"))
        add(tools, control, wanted_method, NULL);
    const char *key;
    json_t *method;
    if (json_get_string(control, "package"))
        json_object_foreach (json_object_get(control, "methods"), key, method)
            add(tools, control, key, method);
}

void control_tools_add(GArray *tools, const Session *session, const char *wanted, Wait wait)
{
    if (wanted && is_taken(tools, wanted))
        return;
    g_array_set_clear_func(tools, tool_clear);
    json_auto_t *declared = session_controls(session, NULL);
    for (void *at = json_object_iter(declared); at; at = json_object_iter_next(declared, at)) {
        const char *name = json_object_iter_key(at);
        size_t length = strlen(name);
        if (!wanted || (g_str_has_prefix(wanted, name) && wanted[length] == '_'))
            add_control(tools, session, declared, name, wanted ? wanted + length + 1 : NULL, wait);
    }
}

bool call_control(Call *call, const char *control, const char *method, json_t *arguments,
                  ControlResult *result, GError **error)
{
    const Session *session = call->session;
    json_auto_t *owned = arguments;
    ControlCall request = {
        &session->caller->principal, call->sandbox, control, method, owned, call->wait};
    return controls_call(session->sessions->preparer->controls, &request, result, error);
}

bool call_add_media(Call *call, const ControlResult *result, GError **error)
{
    static const char *const images[] = {"image/png", "image/jpeg", "image/gif", "image/webp",
                                         NULL};
    size_t size = 0;
    const void *data = g_bytes_get_data(result->data, &size);
    if (size <= PICTURE_SIZE_MAX && g_strv_contains(images, result->media_type)) {
        call_add_image(call, result->media_type, data, size);
        return true;
    }
    g_autofree char *path = call_scratch_path(call, "");
    if (!files_write(call->sandbox, (FileRequest){.path = path}, data, size, call->wait, error))
        return false;
    call_say(call, "%zu bytes of %s are saved at %s", size, result->media_type, path);
    call_set(call, "path", json_from_text(path));
    return true;
}

static json_t *arguments_as_meant(const Tool *tool, json_t *arguments)
{
    static const char *const scalars[] = {"integer", "number", "boolean", NULL};
    json_t *meant = json_copy(arguments);
    const char *key;
    json_t *schema;
    json_object_foreach (json_object_get(tool->schema, "properties"), key, schema) {
        if (!g_strv_contains(scalars, json_get_string(schema, "type") ?: ""))
            continue;
        json_t *value = scalar_as_meant(json_object_get(arguments, key));
        if (value)
            json_object_set_new(meant, key, value);
    }
    return meant;
}

bool control_tool_run(const Tool *tool, Call *call, json_t *arguments, GError **error)
{
    g_auto(ControlResult) result = {0};
    if (!call_control(call, json_get_string(tool->control, "control"),
                      json_get_string(tool->control, "method"), arguments_as_meant(tool, arguments),
                      &result, error))
        return false;
    call_set(call, "result", json_incref(result.value) ?: json_null());
    g_autofree char *text = result.value ? json_text(result.value) : NULL;
    if (json_string_length(result.value))
        call_add_text(call, json_string_value(result.value), json_string_length(result.value));
    else if (text)
        call_add_text(call, text, strlen(text));
    else if (!result.data)
        call_say(call, "Done.");
    return !result.data || call_add_media(call, &result, error);
}

#include "cli/request.h"

/* The API wants an input relative to the script's folder, and a shell completes it relative to
 * ours. So a path that leads from here into that folder is rewritten. */
static json_t *input_beside(const char *folder, json_t *input)
{
    json_auto_t *absolute = value_path(json_string_value(input), NULL);
    const char *path = json_string_value(absolute);
    size_t length = strlen(folder);
    bool inside = path && g_str_has_prefix(path, folder) && path[length] == '/';
    return inside ? json_string(path + length + 1) : json_incref(input);
}

json_t *request_setup(const json_t *given, const char *script)
{
    g_autofree char *folder = g_path_get_dirname(script);
    json_t *inputs = json_array();
    for (size_t i = 0; i < json_array_size(given); i++)
        json_array_append_new(inputs, input_beside(folder, json_array_get(given, i)));
    return json_pack("{ss so}", "script", script, "inputs", inputs);
}

/* A script's own file may have "=" in its name. */
static bool is_named(const char *input, const char *script)
{
    bool has_name = input[strcspn(input, "=/")] == '=';
    if (!has_name || !script)
        return has_name;
    g_autofree char *folder = g_path_get_dirname(script);
    g_autofree char *beside = g_build_filename(folder, input, NULL);
    return !g_file_test(input, G_FILE_TEST_EXISTS) && !g_file_test(beside, G_FILE_TEST_EXISTS);
}

static bool add_named(json_t *named, const char *input, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(input, "=", 2);
    if (json_object_get(named, parts[0]))
        return fail(error, ERROR_INVALID, "--input %s is given twice", parts[0]);
    json_t *path = *parts[1] ? value_new_path(parts[1], error) : json_string("");
    return path && json_object_set_new(named, parts[0], path) == 0;
}

/* --input is NAME=PATH for the template, or a path for the script of --setup. */
static bool add_setup(json_t *sandbox, const Invocation *invocation, GError **error)
{
    const char *script = json_string_value(invocation->values[OPTION_SETUP]);
    json_auto_t *files = json_array();
    json_auto_t *named = json_object();
    size_t i;
    json_t *input;
    json_array_foreach (invocation->values[OPTION_INPUT], i, input) {
        if (is_named(json_string_value(input), script)) {
            if (!add_named(named, json_string_value(input), error))
                return false;
        } else if (script) {
            json_array_append(files, input);
        } else {
            return fail(error, ERROR_INVALID,
                        "--input takes NAME=PATH for a template; a bare path goes with --setup "
                        "SCRIPT");
        }
    }
    if (script)
        json_object_set_new(sandbox, "setup", request_setup(files, script));
    if (json_object_size(named) > 0)
        json_object_set(sandbox, "inputs", named);
    return true;
}

/* Only the table form has room for ranges. */
static json_t *network_table(const char *policy, json_t *ranges)
{
    if (!policy || strcmp(policy, "internet") == 0 || strcmp(policy, "offline") == 0)
        return json_pack("{ss* sO}", "mode", policy, "allow_cidrs", ranges);
    g_auto(GStrv) hosts = g_strsplit(policy, ",", -1);
    json_t *allowed = json_array();
    for (char **host = hosts; *host; host++)
        if (*g_strstrip(*host))
            json_array_append_new(allowed, json_string(*host));
    return json_pack("{ss so sO}", "mode", "allowlist", "allowed_hosts", allowed, "allow_cidrs",
                     ranges);
}

json_t *request_sandbox(const Invocation *invocation, GError **error)
{
    json_t *const *values = invocation->values;
    const char *base = invocation_first_of(invocation, WITH(TEMPLATE) | WITH(IMAGE) | WITH(SETUP));
    if (values[OPTION_FROM] && base)
        return fail_null(error, ERROR_INVALID,
                         "--from and %s exclude each other: a snapshot has its files already",
                         base);
    json_auto_t *sandbox = invocation_body(invocation, SANDBOX_OPTIONS);
    if (!add_setup(sandbox, invocation, error))
        return NULL;
    if (values[OPTION_FILES_ONLY])
        json_object_set_new(sandbox, "state", json_string("filesystem"));
    if (values[OPTION_NO_SERVICES])
        json_object_set_new(sandbox, "services", json_false());
    if (values[OPTION_SHARE_GPU])
        json_object_set_new(sandbox, "gpu",
                            json_pack("{sO* sb}", "model", values[OPTION_GPU], "shared", true));
    if (values[OPTION_ALLOW_CIDR])
        json_object_set_new(
            sandbox, "network",
            network_table(json_string_value(values[OPTION_NETWORK]), values[OPTION_ALLOW_CIDR]));
    return g_steal_pointer(&sandbox);
}

#include "control/control.h"

#include "base/text.h"
#include "control/browser/browser.h"
#include "control/desktop/desktop.h"
#include "control/gamepad/gamepad.h"
#include "control/plugin.h"
#include "control/vr/vr.h"

static const ControlProvider *const builtins[] = {&browser_provider, &desktop_provider,
                                                  &gamepad_provider, &vr_provider, NULL};

struct Controls {
    Workers *workers;
};

void control_result_clear(ControlResult *result)
{
    json_decref(result->value);
    g_bytes_unref(result->data);
    g_free(result->media_type);
}

Controls *controls_new(Settings *settings)
{
    Controls *controls = g_new(Controls, 1);
    *controls = (Controls){workers_new(settings)};
    return controls;
}

void controls_free(Controls *controls)
{
    if (!controls)
        return;
    workers_free(controls->workers);
    g_free(controls);
}

static const ControlProvider *builtin_of(const json_t *config)
{
    const ControlProvider *const *provider = builtins;
    while (*provider && !g_str_equal((*provider)->name, json_get_string(config, "provider")))
        provider++;
    return *provider;
}

bool control_is_builtin(const json_t *config)
{
    return builtin_of(config) != NULL;
}

const char *control_of_provider(json_t *declared, const ControlProvider *provider)
{
    const char *name;
    json_t *config;
    json_object_foreach (declared, name, config)
        if (g_str_equal(json_get_string(config, "provider"), provider->name))
            return name;
    return provider->name;
}

static json_t *find_config(json_t *declared, const char *name, GError **error)
{
    json_t *config = json_object_get(declared, name);
    if (config)
        return config;
    g_autoptr(GString) names = g_string_new(NULL);
    for (void *at = json_object_iter(declared); at; at = json_object_iter_next(declared, at))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", json_object_iter_key(at));
    return fail_null(error, ERROR_NOT_FOUND,
                     "the sandbox has no control \"%s\"; its template declares %s", name,
                     names->len ? names->str : "none");
}

static bool apply_changes(Blueprint *blueprint, json_t *changes, GError **error)
{
    if (!json_is_object(changes))
        return fail_type("a table for each control", changes, error);
    json_auto_t *shared = blueprint->controls;
    blueprint->controls = json_deep_copy(shared);
    const char *name;
    json_t *keys;
    json_object_foreach (changes, name, keys) {
        json_t *config = find_config(blueprint->controls, name, error);
        if (!config)
            return false;
        if (json_object_get(keys, "provider"))
            return fail(error, ERROR_INVALID, "%s: only a template can name the provider", name);
        if (json_object_update_recursive(config, keys) < 0)
            return fail_type("a table for each control", keys, error);
    }
    return true;
}

bool controls_configure(Controls *controls, Blueprint *blueprint, json_t *changes, Wait wait,
                        GError **error)
{
    if (changes && !apply_changes(blueprint, changes, error))
        return fail_prefix(error, "controls: ");
    const char *name;
    json_t *config;
    json_object_foreach (blueprint->controls, name, config) {
        const ControlProvider *provider = builtin_of(config);
        if (provider ? !provider->configure(config, blueprint, error)
                     : !plugin_control_check(controls->workers, config, wait, error))
            return fail_prefix(error, "controls: %s: ", name);
    }
    return true;
}

static json_t *describe_methods(const NamedMethod *methods)
{
    json_t *all = json_object();
    for (const NamedMethod *method = methods; method && method->name; method++)
        json_object_set_new(all, method->name, json_pack("{s:s}", "help", method->help ?: ""));
    return all;
}

json_t *controls_describe(Controls *controls, json_t *declared, const char *name,
                          const char *version, Wait wait, GError **error)
{
    json_t *config = find_config(declared, name, error);
    if (!config)
        return NULL;
    const ControlProvider *provider = builtin_of(config);
    json_auto_t *description =
        json_pack("{s:s, s:O, s:n, s:n, s:s, s:o, s:n}", "name", name, "provider",
                  json_object_get(config, "provider"), "package", "version", "help", "", "methods",
                  describe_methods(provider ? provider->methods : NULL), "problem");
    return provider || plugin_control_describe(controls->workers, description, version, wait, error)
               ? g_steal_pointer(&description)
               : NULL;
}

json_t *controls_list(Controls *controls, json_t *declared, Wait wait, GError **error)
{
    json_auto_t *list = json_array();
    for (void *at = json_object_iter(declared); at; at = json_object_iter_next(declared, at))
        if (json_array_append_new(list,
                                  controls_describe(controls, declared, json_object_iter_key(at),
                                                    NULL, wait, error)) < 0)
            return NULL;
    return g_steal_pointer(&list);
}

bool controls_check_versions(Controls *controls, json_t *declared, const json_t *versions,
                             Wait wait, GError **error)
{
    const char *name;
    json_t *config;
    json_object_foreach (declared, name, config) {
        const char *version = json_get_string(versions, json_get_string(config, "provider"));
        json_auto_t *description =
            controls_describe(controls, declared, name, version, wait, error);
        if (!description)
            return false;
    }
    return true;
}

/* On the host, the port of a built-in provider's program could be anyone's. */
static bool call_builtin(const ControlProvider *provider, json_t *config, const ControlCall *call,
                         ControlResult *result, GError **error)
{
    if (sandbox_provider(call->sandbox)->is_host)
        return fail(error, ERROR_UNSUPPORTED, "a %s needs a sandbox, and this is the host",
                    provider->name);
    for (const NamedMethod *method = provider->methods; method->name; method++)
        if (g_str_equal(method->name, call->method))
            return method->run(config, call, result, error);
    json_auto_t *all = describe_methods(provider->methods);
    return control_lacks_method(call, all, error);
}

bool controls_call(Controls *controls, const ControlCall *call, ControlResult *result,
                   GError **error)
{
    json_t *config = find_config(sandbox_controls(call->sandbox), call->control, error);
    if (!config)
        return false;
    const ControlProvider *provider = builtin_of(config);
    return provider ? call_builtin(provider, config, call, result, error)
                    : plugin_control_call(controls->workers, config, call, result, error);
}

bool control_lacks_method(const ControlCall *call, json_t *methods, GError **error)
{
    g_autofree const char **names = g_new0(const char *, json_object_size(methods) + 1);
    size_t count = 0;
    for (void *at = json_object_iter(methods); at; at = json_object_iter_next(methods, at))
        names[count++] = json_object_iter_key(at);
    g_autofree char *suggestion = text_suggestion(call->method, names);
    g_autofree char *all = g_strjoinv(", ", (char **)names);
    return fail(error, ERROR_NOT_FOUND, "the control \"%s\" has no method \"%s\", only %s%s",
                call->control, call->method, all, suggestion);
}

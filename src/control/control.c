#include "control/control.h"

#include "base/lock.h"
#include "base/text.h"
#include "control/desktop/desktop.h"

static const ControlProvider *const builtins[] = {&desktop_provider, NULL};

struct Controls {
    GMutex mutex;
    GHashTable *providers; /* by name */
};

void control_result_clear(ControlResult *result)
{
    json_decref(result->value);
    g_bytes_unref(result->data);
    g_free(result->media_type);
}

Controls *controls_new(void)
{
    Controls *controls = g_new(Controls, 1);
    *controls = (Controls){.providers = g_hash_table_new(g_str_hash, g_str_equal)};
    for (const ControlProvider *const *provider = builtins; *provider; provider++)
        controls_add(controls, *provider, NULL);
    return controls;
}

void controls_free(Controls *controls)
{
    if (!controls)
        return;
    g_hash_table_unref(controls->providers);
    g_free(controls);
}

bool controls_add(Controls *controls, const ControlProvider *provider, GError **error)
{
    HOLD(&controls->mutex);
    if (g_hash_table_contains(controls->providers, provider->name))
        return fail(error, ERROR_CONFLICT, "there is already a control provider named \"%s\"",
                    provider->name);
    return g_hash_table_insert(controls->providers, (char *)provider->name, (void *)provider);
}

static const ControlProvider *provider_of(Controls *controls, const json_t *config)
{
    HOLD(&controls->mutex);
    return g_hash_table_lookup(controls->providers, json_get_string(config, "provider"));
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

bool controls_configure(Controls *controls, Blueprint *blueprint, json_t *changes, GError **error)
{
    if (changes && !apply_changes(blueprint, changes, error))
        return fail_prefix(error, "controls: ");
    const char *name;
    json_t *config;
    json_object_foreach (blueprint->controls, name, config) {
        const ControlProvider *provider = provider_of(controls, config);
        if (provider && !provider->configure(provider, config, blueprint, error))
            return fail_prefix(error, "controls: %s: ", name);
    }
    return true;
}

bool controls_call(Controls *controls, const ControlCall *call, ControlResult *result,
                   GError **error)
{
    json_t *config = find_config(sandbox_controls(call->sandbox), call->control, error);
    if (!config)
        return false;
    const ControlProvider *provider = provider_of(controls, config);
    if (!provider)
        return fail(error, ERROR_UNSUPPORTED,
                    "the control \"%s\" needs the provider \"%s\", which is not installed",
                    call->control, json_get_string(config, "provider"));
    return provider->call(provider, config, call, result, error);
}

bool control_dispatch(const NamedMethod *methods, json_t *config, const ControlCall *call,
                      ControlResult *result, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const NamedMethod *method = methods; method->name; method++) {
        if (g_str_equal(method->name, call->method))
            return method->run(config, call, result, error);
        g_ptr_array_add(names, (char *)method->name);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *suggestion = text_suggestion(call->method, (const char *const *)names->pdata);
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    return fail(error, ERROR_NOT_FOUND, "the control \"%s\" has no method \"%s\", only %s%s",
                call->control, call->method, all, suggestion);
}

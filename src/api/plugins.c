/* Plugins, their settings, and the list of providers. */

#include "api/handlers.h"
#include "plugin/skeleton.h"
#include "plugin/values.h"

enum {
    PATIENCE_MS = 3000 /* for plugins that are still loading */
};

typedef struct {
    char *name;
    bool force;
} Order;

static const Api *api_of(const Request *request)
{
    return request_context(request);
}

static Plugin *requested_plugin(const Request *request, GError **error)
{
    return plugins_find(api_of(request)->plugins, request_segment(request, 0), error);
}

/* Takes over `subject`. */
static void record(const Request *request, const char *action, json_t *subject, bool done)
{
    audit_record(api_of(request)->audit, request_principal(request),
                 json_pack("{s:s, s:s, s:o, s:s}", "event", "plugin", "action", action, "subject",
                           subject, "outcome", done ? "ok" : "failed"));
}

static bool change(const Request *request, Plugin *plugin, const char *action, PluginChange *how,
                   bool force, GError **error)
{
    bool done = how(plugin, force, error);
    record(request, action, json_pack("{s:o}", "name", json_from_text(plugin_name(plugin))), done);
    return done;
}

static bool respond_changed(Request *request, const char *action, PluginChange *how, GError **error)
{
    Order order = {0};
    static const Field fields[] = {FIELD(Order, force, read_bool), {0}};
    Plugin *plugin =
        request_read_body(request, fields, &order, error) ? requested_plugin(request, error) : NULL;
    return plugin && change(request, plugin, action, how, order.force, error) &&
           respond_json(request, STATUS_OK, plugin_describe(plugin));
}

bool post_plugin_load(Request *request, GError **error)
{
    return respond_changed(request, "load", plugin_load, error);
}

bool post_plugin_reload(Request *request, GError **error)
{
    return respond_changed(request, "reload", plugin_reload, error);
}

bool post_plugin_unload(Request *request, GError **error)
{
    return respond_changed(request, "unload", plugin_unload, error);
}

bool get_plugins(Request *request, G_GNUC_UNUSED GError **error)
{
    Plugins *plugins = api_of(request)->plugins;
    Wait wait = wait_at_most(request_wait(request), PATIENCE_MS);
    while (plugins_await(plugins, wait))
        continue;
    return respond_list(request, STATUS_OK, "plugins", plugins_list(plugins));
}

bool post_plugin(Request *request, GError **error)
{
    static const Field fields[] = {FIELD(Order, name, read_string, .required = true), {0}};
    const Api *api = api_of(request);
    Order order = {0};
    Plugin *plugin = request_read_body(request, fields, &order, error) &&
                             skeleton_write(api->store->home, order.name, error)
                         ? plugins_find(api->plugins, order.name, error)
                         : NULL;
    fields_clear(fields, &order);
    return plugin && change(request, plugin, "new", plugin_load, false, error) &&
           respond_json(request, STATUS_CREATED, plugin_describe(plugin));
}

static bool respond_values(Request *request, Plugin *plugin, GError **error)
{
    const char *home = api_of(request)->store->home;
    json_t *shown = plugin_values_describe(home, plugin_name(plugin), error);
    json_auto_t *saved = plugin_values_load(home, plugin_name(plugin), NULL);
    json_auto_t *in_force = plugin_values(plugin);
    json_object_set_new(shown, "needs_reload",
                        json_boolean(in_force && !json_equal(saved, in_force)));
    return respond_json(request, STATUS_OK, shown);
}

bool get_plugin_config(Request *request, GError **error)
{
    Plugin *plugin = requested_plugin(request, error);
    return plugin && respond_values(request, plugin, error);
}

static json_t *names_of(json_t *patch)
{
    json_t *names = json_array();
    const char *key;
    json_t *value;
    json_object_foreach (patch, key, value)
        json_array_append_new(names, json_string(key));
    return names;
}

static bool is_idle(Plugin *plugin)
{
    json_auto_t *description = plugin_describe(plugin);
    return !g_str_equal(json_get_string(description, "state"), "unloaded") &&
           !json_integer_value(json_object_get(description, "running"));
}

bool patch_plugin_config(Request *request, GError **error)
{
    Plugin *plugin = requested_plugin(request, error);
    json_auto_t *patch = plugin ? request_body(request, error) : NULL;
    const char *name = patch ? plugin_name(plugin) : NULL;
    if (!name || !plugin_values_change(api_of(request)->store->home, name, patch, error))
        return false;
    record(request, "configure",
           json_pack("{s:o, s:o}", "name", json_from_text(name), "settings", names_of(patch)),
           true);
    if (is_idle(plugin) && !plugin_reload(plugin, false, error))
        return fail_prefix(error, "the settings are saved, but ");
    return respond_values(request, plugin, error);
}

static json_t *describe_provider(const Provider *provider, const Profile *profile)
{
    json_t *tools = json_array();
    for (size_t i = 0; i < json_array_size(profile->tools); i++)
        json_array_append(tools, json_object_get(json_array_get(profile->tools, i), "name"));
    return json_pack("{s:s, s:o, s:o, s:s, s:o}", "name", provider->name, "capabilities",
                     json_from_strings((char *const *)profile->capabilities), "tool_names", tools,
                     "system_prompt", profile->system_prompt ?: "", "plugin",
                     json_from_text(profile->plugin));
}

bool get_providers(Request *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GPtrArray) providers = registry_providers(api_of(request)->registry);
    json_t *list = json_array();
    for (unsigned i = 0; i < providers->len; i++) {
        Profile profile = provider_profile(providers->pdata[i], wait_at_most(WAIT_FOREVER, 0));
        if (!profile.is_away)
            json_array_append_new(list, describe_provider(providers->pdata[i], &profile));
    }
    return respond_list(request, STATUS_OK, "providers", list);
}

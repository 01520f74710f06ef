/* Reads what a plugin declares of a provider, and refuses what must not be. */

#include "base/fields.h"
#include "provider/plugin/internal.h"

enum {
    DECLARATION_MAX = 256 << 10
};

static const Field fields[] = {
    FIELD(Offer, id, read_string, .required = true),
    FIELD(Offer, capabilities, read_strings, .required = true),
    FIELD(Offer, tool_names, read_strings),
    FIELD(Offer, tools, read_json),
    FIELD(Offer, system_prompt, read_string),
    FIELD(Offer, replace, read_bool),
    FIELD(Offer, isolated, read_bool),
    FIELD_AS("supports_persistent_reconnect", Offer, reconnects, read_bool),
    FIELD_AS("has_existence_probe", Offer, probes, read_bool),
    FIELD_AS("prune_missing_persistent_records", Offer, prunes, read_bool),
    {0},
};

void offer_free(Offer *offer)
{
    fields_clear(fields, offer);
    json_decref(offer->declaration);
    g_free(offer);
}

static bool check_id(const PluginProviders *providers, const char *id, GError **error)
{
    /* The first is another word for "local", and the rest are kept whether or not they are open. */
    static const char *const reserved[] = {"none", "docker", "remote", NULL};
    bool is_taken = g_strv_contains(reserved, id);
    for (Provider *const *provider = providers->built_in; *provider; provider++)
        is_taken |= g_str_equal((*provider)->name, id);
    return plugin_check_word("the id", id, error) &&
           (!is_taken || fail(error, ERROR_CONFLICT, "that is the name of a built-in provider"));
}

static bool check_tool(const PluginProviders *providers, const json_t *tool, const json_t *by_name,
                       GError **error)
{
    const char *name = json_get_string(tool, "name") ?: "";
    const json_t *parameters = json_object_get(tool, "parameters");
    if (!plugin_check_word("the tool's name", name, error))
        return false;
    if (g_strv_contains((const char *const *)providers->tool_names, name))
        return fail(error, ERROR_CONFLICT, "\"%s\" is the name of a built-in tool", name);
    if (json_object_get(by_name, name))
        return fail(error, ERROR_CONFLICT, "it has two tools named \"%s\"", name);
    return (json_get_string(tool, "description") &&
            g_strcmp0(json_get_string(parameters, "type"), "object") == 0) ||
           fail(error, ERROR_INVALID,
                "tool %s needs a description, and parameters of the type \"object\"", name);
}

static bool choose_tools(const PluginProviders *providers, Offer *offer, GError **error)
{
    json_auto_t *declared = g_steal_pointer(&offer->tools);
    json_auto_t *by_name = json_object();
    size_t index;
    json_t *tool;
    json_array_foreach (declared, index, tool) {
        if (!check_tool(providers, tool, by_name, error))
            return false;
        json_object_set(by_name, json_get_string(tool, "name"), tool);
    }
    if (!offer->tool_names) {
        offer->tools = json_is_array(declared) ? json_incref(declared) : json_array();
        return true;
    }
    offer->tools = json_array();
    for (char **name = offer->tool_names; *name; name++) {
        if (json_array_append(offer->tools, json_object_get(by_name, *name)) < 0)
            return fail(error, ERROR_INVALID,
                        "tool_names has \"%.100s\", and no such tool is registered", *name);
        json_object_del(by_name, *name);
    }
    return true;
}

static bool check_probe(const Offer *offer, GError **error)
{
    return !offer->reconnects || offer->probes ||
           fail(error, ERROR_INVALID,
                "it claims supports_persistent_reconnect, and has no existence probe "
                "(check_persistent_sandbox_exists)");
}

Offer *offer_new(const PluginProviders *providers, Plugin *plugin, json_t *declaration,
                 GError **error)
{
    if (json_dumpb(declaration, NULL, 0, JSON_COMPACT) > DECLARATION_MAX)
        return fail_null(error, ERROR_TOO_LARGE, "it takes more than %d KiB to declare",
                         DECLARATION_MAX >> 10);
    g_autoptr(Offer) offer = g_new(Offer, 1);
    *offer = (Offer){plugin, json_incref(declaration), .isolated = true};
    return fields_read(fields, declaration, offer, error) &&
                   check_id(providers, offer->id, error) && check_probe(offer, error) &&
                   choose_tools(providers, offer, error)
               ? g_steal_pointer(&offer)
               : NULL;
}

/* hutch plugins, and hutch providers. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"

static char *cell_note(const json_t *plugin, G_GNUC_UNUSED const char *key)
{
    return cell_text(plugin, "error") ?: cell_text(plugin, "description");
}

static bool list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", cell_text, "name"},   {"VERSION", cell_text, "version"},
        {"STATE", cell_text, "state"}, {"RUNNING", cell_text, "running"},
        {"NOTE", cell_note},           {NULL},
    };
    return report_listing(invocation, "GET /v1/plugins", "plugins", columns, error);
}

static bool change(Invocation *invocation, GError **error)
{
    json_auto_t *body = json_pack("{s:b}", "force", invocation->values[OPTION_FORCE] != NULL);
    json_auto_t *plugin = api_call(body, error, "POST /v1/plugins/%s/%s", invocation->operands[1],
                                   invocation->operands[0]);
    if (plugin && invocation->values[OPTION_JSON])
        print_json(plugin);
    return plugin != NULL;
}

static bool write_new(Invocation *invocation, GError **error)
{
    const char *name = invocation->operands[1];
    json_auto_t *body = json_pack("{s:o}", "name", json_from_text(name));
    json_auto_t *plugin = api_call(body, error, "POST /v1/plugins");
    if (!plugin)
        return false;
    if (invocation->values[OPTION_JSON]) {
        print_json(plugin);
        return true;
    }
    print_line("%s", json_get_string(plugin, "folder"));
    print_notice("try `hutch run --provider %s -- pwd`; after a change, `hutch plugins reload %s`",
                 name, name);
    return true;
}

/* "a.b=text" sets b within a, and "a.b" alone gives it its default again. */
static bool add_assignment(json_t *patch, const char *assignment, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(assignment, "=", 2);
    g_auto(GStrv) keys = g_strsplit(sides[0], ".", -1);
    char **key = keys;
    for (; key[0] && key[1]; patch = json_object_get(patch, *key++))
        if (!json_object_get(patch, *key))
            json_object_set_new(patch, *key, json_object());
    return json_object_set_new(patch, *key, json_from_text(sides[1])) == 0 ||
           fail(error, ERROR_INVALID, "\"%s\" names no setting", sides[0]);
}

static json_t *exchange_values(const Invocation *invocation, GError **error)
{
    const char *name = invocation->operands[1];
    bool unsets = invocation->values[OPTION_REMOVE] != NULL;
    json_auto_t *patch = json_object();
    for (const char **word = invocation->operands + 2; *word; word++) {
        if (unsets == (strchr(*word, '=') != NULL))
            return fail_null(error, ERROR_INVALID,
                             "write KEY=VALUE to change a setting, or --rm KEY for its default");
        if (!add_assignment(patch, *word, error))
            return NULL;
    }
    return json_object_size(patch) ? api_call(patch, error, "PATCH /v1/plugins/%s/config", name)
                                   : api_call(NULL, error, "GET /v1/plugins/%s/config", name);
}

static void add_rows(json_t *rows, const char *prefix, json_t *schema, const json_t *values)
{
    const char *key;
    json_t *entry;
    json_object_foreach (schema, key, entry) {
        json_t *value = json_object_get(values, key);
        json_t *items = json_is_object(value) ? json_object_get(entry, "items") : NULL;
        g_autofree char *path = g_strconcat(prefix, key, json_object_size(items) ? "." : "", NULL);
        g_autofree char *text = json_text(value);
        if (json_object_size(items))
            add_rows(rows, path, items, value);
        else
            json_array_append_new(rows, json_pack("{s:s, s:s, s:s?}", "key", path, "value", text,
                                                  "about", json_get_string(entry, "description")));
    }
}

static bool configure(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"SETTING", cell_text, "key"},
        {"VALUE", cell_text, "value"},
        {"DESCRIPTION", cell_text, "about"},
        {NULL},
    };
    json_auto_t *shown = exchange_values(invocation, error);
    if (!shown)
        return false;
    json_auto_t *rows = json_array();
    add_rows(rows, "", json_object_get(shown, "schema"), json_object_get(shown, "values"));
    if (invocation->values[OPTION_JSON])
        print_json(shown);
    else
        report_rows(invocation, columns, rows);
    if (json_is_true(json_object_get(shown, "needs_reload")))
        print_notice("these hold once the plugin is loaded again: `hutch plugins reload %s`",
                     invocation->operands[1]);
    return true;
}

bool do_plugins(Invocation *invocation, GError **error)
{
    static const struct {
        const char *name;
        Action *action;
        size_t least, most; /* operands, with the verb */
        OptionSet options;
    } verbs[] = {
        {"list", list, 0, 1},
        {"load", change, 2, 2},
        {"reload", change, 2, 2, WITH(FORCE)},
        {"unload", change, 2, 2, WITH(FORCE)},
        {"config", configure, 2, SIZE_MAX, WITH(REMOVE)},
        {"new", write_new, 2, 2},
    };
    size_t count = invocation->operand_count;
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_str_equal(verbs[i].name, invocation->operands[0] ?: "list") &&
            count >= verbs[i].least && count <= verbs[i].most &&
            !invocation_first_of(invocation, (WITH(FORCE) | WITH(REMOVE)) & ~verbs[i].options))
            return verbs[i].action(invocation, error);
    return fail(error, ERROR_INVALID,
                "the usage is `hutch plugins list`, `hutch plugins load|new NAME`, "
                "`hutch plugins reload|unload [--force] NAME` or "
                "`hutch plugins config NAME [KEY=VALUE... | --rm KEY...]`");
}

bool do_providers(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"NAME", cell_text, "name"},
        {"PLUGIN", cell_text, "plugin"},
        {"CAPABILITIES", cell_text, "capabilities"},
        {"OWN TOOLS", cell_text, "tool_names"},
        {NULL},
    };
    return report_listing(invocation, "GET /v1/providers", "providers", columns, error);
}

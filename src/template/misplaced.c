#include "template/misplaced.h"

/* Each list is between spaces. */
static const char TOP_LEVEL_KEYS[] =
    " schema_version extends installation command_shell name description image user workdir ";
static const char CONTROL_KEYS[] = " name description image user workdir ";

static const char QUOTE_IT[] = ", or put it in quotes if it is meant to be here";

static const struct {
    const char *tables; /* a pattern for their dotted names; the first match counts */
    const char *own_keys;
    const char *alternative;
} rules[] = {
    {"setup", " user ", ""},
    {"env", "", QUOTE_IT},
    {"services.*.env", "", QUOTE_IT},
    {"services.*.ready", "", ""},
    {"services.*", " user ", "; a service is named by its header, and its folder is \"cwd\""},
    {"controls.*", CONTROL_KEYS, QUOTE_IT},
    {"capabilities.*", CONTROL_KEYS, QUOTE_IT},
    {"*", "", ""},
};

static bool check_key(const char *table, const char *key, GError **error)
{
    g_autofree char *word = g_strconcat(" ", key, " ", NULL);
    if (!strstr(TOP_LEVEL_KEYS, word))
        return true;
    size_t rule = 0;
    while (!g_pattern_match_simple(rules[rule].tables, table))
        rule++;
    return strstr(rules[rule].own_keys, word) ||
           fail(error, ERROR_INVALID,
                "\"%s\" is a top-level key, but here it is in [%s]; move it above the first "
                "header%s",
                key, table, rules[rule].alternative);
}

/* `table` is NULL for the top level. */
static bool check_table(const char *table, json_t *values, const json_t *places, GError **error)
{
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        const json_t *place = json_object_get(places, key);
        if (json_is_object(value)) {
            g_autofree char *inner = table ? g_strconcat(table, ".", key, NULL) : g_strdup(key);
            if (!check_table(inner, value, json_object_get(place, "keys"), error))
                return fail_prefix(error, "%s: ", key);
        } else if (table && json_is_true(json_object_get(place, "bare")) &&
                   !check_key(table, key, error)) {
            return false;
        }
    }
    return true;
}

bool check_key_places(const Document *document, GError **error)
{
    return check_table(NULL, document->root, document->places, error);
}

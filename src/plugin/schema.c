#include "plugin/schema.h"

#include "base/fields.h"
#include "base/text.h"
#include "config/document.h"

typedef struct {
    const char *name;
    json_type type;
    const char *in_words;
    const char *empty; /* as JSON */
} Kind;

static const Kind kinds[] = {
    {"string", JSON_STRING, "a string", "\"\""},
    {"text", JSON_STRING, "a string", "\"\""},
    {"int", JSON_INTEGER, "a whole number", "0"},
    {"float", JSON_REAL, "a number", "0.0"},
    {"bool", JSON_TRUE, "true or false", "false"},
    {"list", JSON_ARRAY, "a list such as [\"a\", \"b\"]", "[]"},
    {"file", JSON_ARRAY, "a list", "[]"},
    {"template_list", JSON_ARRAY, "a list", "[]"},
    {"dict", JSON_OBJECT, "an object", "{}"},
    {"object", JSON_OBJECT, "an object", "{}"},
};

static const Kind *kind_of(const json_t *entry)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strcmp0(kinds[i].name, json_get_string(entry, "type")) == 0)
            return &kinds[i];
    return NULL;
}

/* The schema of a setting that is made of others, or NULL. */
static json_t *items_of(const json_t *entry)
{
    json_t *items = json_object_get(entry, "items");
    return g_strcmp0(json_get_string(entry, "type"), "object") == 0 && json_is_object(items) ? items
                                                                                             : NULL;
}

static json_t *convert(const Kind *kind, json_t *given, GError **error)
{
    json_auto_t *spelled = json_is_string(given) && kind->type != JSON_STRING
                               ? json_loads(json_string_value(given), JSON_DECODE_ANY, NULL)
                               : NULL;
    json_t *value = spelled ?: given;
    double number = json_number_value(value);
    if ((json_is_boolean(value) ? JSON_TRUE : json_typeof(value)) == kind->type)
        return json_incref(value);
    if (kind->type == JSON_REAL && json_is_integer(value))
        return json_real(number);
    if (kind->type == JSON_INTEGER && json_is_real(value) && ABS(number) < 1e15 &&
        number == (double)(json_int_t)number)
        return json_integer((json_int_t)number);
    if (kind->type == JSON_STRING && json_is_integer(value))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    fail_type(kind->in_words, given, error);
    return NULL;
}

static bool check_option(const json_t *options, const json_t *value, GError **error)
{
    if (!json_array_size(options))
        return true;
    for (size_t i = 0; i < json_array_size(options); i++) {
        const json_t *option = json_array_get(options, i);
        if (json_equal(option, value) || (json_is_number(option) && json_is_number(value) &&
                                          json_number_value(option) == json_number_value(value)))
            return true;
    }
    g_autofree char *text = json_text(options);
    return fail(error, ERROR_INVALID, "expected one of %s", text);
}

static bool check_options(const json_t *entry, const json_t *value, GError **error)
{
    const json_t *options = json_object_get(entry, "options");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!check_option(options, json_array_get(value, i), error))
            return false;
    return json_is_array(value) || check_option(options, value, error);
}

static json_t *default_of(const json_t *entry, GError **error)
{
    json_t *value = json_object_get(entry, "default");
    return value && !json_is_null(value) ? convert(kind_of(entry), value, error)
                                         : json_loads(kind_of(entry)->empty, JSON_DECODE_ANY, NULL);
}

/* `given` may be NULL. The default need not be among the options. */
static json_t *settle(const json_t *entry, json_t *given, GError **error)
{
    json_auto_t *usual = default_of(entry, error);
    json_auto_t *value =
        given && !json_is_null(given) ? convert(kind_of(entry), given, error) : json_incref(usual);
    if (value && items_of(entry))
        return schema_complete(items_of(entry), value, error);
    return value && (json_equal(value, usual) || check_options(entry, value, error))
               ? g_steal_pointer(&value)
               : NULL;
}

static bool check_entry(const json_t *entry, GError **error)
{
    if (!kind_of(entry))
        return fail(error, ERROR_INVALID,
                    "it needs a \"type\": string, text, int, float, bool, list, dict, object, file "
                    "or template_list");
    json_auto_t *usual = default_of(entry, error);
    if (!usual)
        return fail_prefix(error, "default: ");
    return schema_check(items_of(entry), error);
}

bool schema_check(json_t *schema, GError **error)
{
    const char *key;
    json_t *entry;
    json_object_foreach (schema, key, entry)
        if (!check_entry(entry, error))
            return fail_prefix(error, "%s: ", key);
    return true;
}

static char *suggest(json_t *schema, const char *word)
{
    g_autofree const char **names = g_new0(const char *, json_object_size(schema) + 1);
    const char **next = names;
    const char *key;
    json_t *entry;
    json_object_foreach (schema, key, entry)
        *next++ = key;
    return text_suggestion(word, names);
}

static bool fail_unknown(json_t *schema, const char *key, GError **error)
{
    g_autofree char *suggestion = suggest(schema, key);
    return fail(error, ERROR_INVALID, "there is no setting \"%s\"%s", key, suggestion);
}

static bool check_spelling(json_t *schema, json_t *saved, GError **error)
{
    const char *key;
    json_t *value;
    json_object_foreach (saved, key, value) {
        g_autofree char *suggestion = json_object_get(schema, key) ? NULL : suggest(schema, key);
        if (suggestion && *suggestion)
            return fail_unknown(schema, key, error);
    }
    return true;
}

json_t *schema_complete(json_t *schema, json_t *saved, GError **error)
{
    json_auto_t *values = json_object();
    const char *key;
    json_t *entry;
    json_object_foreach (schema, key, entry) {
        if (json_object_set_new(values, key, settle(entry, json_object_get(saved, key), error))) {
            g_prefix_error(error, "%s: ", key);
            return NULL;
        }
    }
    return check_spelling(schema, saved, error) ? g_steal_pointer(&values) : NULL;
}

static json_t *mask(const char *key, const json_t *entry, json_t *value)
{
    if (items_of(entry))
        return schema_mask(items_of(entry), value);
    bool is_plain = json_is_number(value) || json_is_boolean(value);
    if (json_is_string(value) && !json_string_length(value))
        return json_incref(value);
    return config_mask(json_is_true(json_object_get(entry, "secret")) ? "secret"
                       : is_plain                                     ? NULL
                                                                      : key,
                       value);
}

json_t *schema_mask(json_t *schema, json_t *values)
{
    json_t *copy = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value)
        json_object_set_new(copy, key, mask(key, json_object_get(schema, key), value));
    return copy;
}

static bool patch_key(const json_t *entry, json_t *saved, const char *key, json_t *value,
                      GError **error)
{
    json_t *old = json_object_get(saved, key);
    if (items_of(entry) && json_is_object(value)) {
        if (!json_is_object(old))
            json_object_set_new(saved, key, old = json_object());
        return schema_patch(items_of(entry), old, value, error);
    }
    json_auto_t *as_shown = old ? mask(key, entry, old) : NULL;
    return json_equal(value, as_shown) ||
           json_object_set_new(saved, key, settle(entry, value, error)) == 0;
}

bool schema_patch(json_t *schema, json_t *saved, json_t *patch, GError **error)
{
    const char *key;
    json_t *value;
    json_object_foreach (patch, key, value) {
        const json_t *entry = json_object_get(schema, key);
        if (json_is_null(value) && (json_object_del(saved, key) == 0 || entry))
            continue;
        if (!entry)
            return fail_unknown(schema, key, error);
        if (!patch_key(entry, saved, key, value, error))
            return fail_prefix(error, "%s: ", key);
    }
    return true;
}

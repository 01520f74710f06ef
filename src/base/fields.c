#include "base/fields.h"

#include "base/text.h"
#include "base/units.h"

static const double DURATION_MAX_SECONDS = 100 * 365 * 86400.0;

bool fail_type(const char *what, const json_t *value, GError **error)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "a table",   [JSON_ARRAY] = "a list",    [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a fraction", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return fail(error, ERROR_INVALID, "expected %s, not %s", what, names[json_typeof(value)]);
}

static bool fail_unknown_key(const Field *fields, const char *key, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Field *field = fields; field->name; field++)
        g_ptr_array_add(names, (char *)field->name);
    g_ptr_array_add(names, NULL);
    g_autofree char *suggestion = text_suggestion(key, (const char *const *)names->pdata);
    if (*suggestion || !fields->name)
        return fail(error, ERROR_INVALID, "unknown key \"%.200s\"%s", key, suggestion);
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    return fail(error, ERROR_INVALID, "unknown key \"%.200s\"; the keys are %s", key, all);
}

bool fields_read_key(const Field *fields, const char *key, json_t *value, void *target,
                     GError **error)
{
    for (const Field *field = fields; field->name; field++)
        if (g_str_equal(field->name, key))
            return json_is_null(value) ||
                   field->read(field, value, (char *)target + field->offset, error) ||
                   fail_prefix(error, "%s: ", key);
    return fail_unknown_key(fields, key, error);
}

bool fields_check_required(const Field *fields, const json_t *object, GError **error)
{
    for (const Field *field = fields; field->name; field++) {
        const json_t *value = json_object_get(object, field->name);
        if (field->required && (!value || json_is_null(value)))
            return fail(error, ERROR_INVALID, "\"%s\" is missing", field->name);
    }
    return true;
}

bool fields_read_known(const Field *fields, json_t *object, void *target, GError **error)
{
    for (const Field *field = fields; field->name; field++) {
        json_t *value = json_object_get(object, field->name);
        if (value && !fields_read_key(fields, field->name, value, target, error))
            return false;
    }
    return fields_check_required(fields, object, error);
}

bool fields_read(const Field *fields, json_t *object, void *target, GError **error)
{
    if (!json_is_object(object))
        return fail_type("a table", object, error);
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (!fields_read_key(fields, key, value, target, error))
            return false;
    return fields_check_required(fields, object, error);
}

static bool check_range(const Field *field, double value, char *(*format)(double), GError **error)
{
    bool low = value < field->min;
    if (!low && (field->max == 0 || value <= field->max))
        return true;
    g_autofree char *given = format(value);
    g_autofree char *bound = format(low ? field->min : field->max);
    return fail(error, ERROR_INVALID, "must be at %s %s, not %s", low ? "least" : "most", bound,
                given);
}

static char *as_number(double value)
{
    return g_strdup_printf("%.10g", value);
}

static char *as_size(double value)
{
    return format_size((uint64_t)value);
}

static char *as_duration(double value)
{
    return format_duration((int64_t)value);
}

bool read_bool(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    *(bool *)member = json_is_true(value);
    return json_is_boolean(value) || fail_type("true or false", value, error);
}

bool read_integer(const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_integer(value))
        return fail_type("a whole number", value, error);
    *(int64_t *)member = json_integer_value(value);
    return check_range(field, json_number_value(value), as_number, error);
}

bool read_number(const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_number(value))
        return fail_type("a number", value, error);
    *(double *)member = json_number_value(value);
    return check_range(field, json_number_value(value), as_number, error);
}

bool read_size(const Field *field, json_t *value, void *member, GError **error)
{
    uint64_t *bytes = member;
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        *bytes = (uint64_t)json_integer_value(value);
    else if (!json_is_string(value))
        return fail(error, ERROR_INVALID, "expected a size such as \"8GiB\", or a count of bytes");
    else if (!parse_size(json_string_value(value), bytes, error))
        return false;
    return check_range(field, (double)*bytes, as_size, error);
}

bool read_duration(const Field *field, json_t *value, void *member, GError **error)
{
    int64_t *ms = member;
    double seconds = json_number_value(value);
    if (json_is_number(value) && seconds >= 0 && seconds <= DURATION_MAX_SECONDS)
        *ms = seconds > 0 ? MAX((int64_t)(seconds * 1000 + 0.5), 1) : 0;
    else if (seconds > DURATION_MAX_SECONDS)
        return fail(error, ERROR_INVALID, "expected a duration of at most 100 years");
    else if (!json_is_string(value))
        return fail(error, ERROR_INVALID,
                    "expected a duration such as \"30s\", or a count of seconds");
    else if (!parse_duration(json_string_value(value), ms, error))
        return false;
    return check_range(field, (double)*ms, as_duration, error);
}

static bool check_string(const json_t *value, GError **error)
{
    if (!json_is_string(value))
        return fail_type("a string", value, error);
    return strlen(json_string_value(value)) == json_string_length(value) ||
           fail(error, ERROR_INVALID, "a NUL character cannot stand here");
}

bool read_string(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!check_string(value, error))
        return false;
    g_free(*(char **)member);
    *(char **)member = g_strdup(json_string_value(value));
    return true;
}

bool read_bytes(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_string(value))
        return fail_type("a string", value, error);
    g_bytes_unref(*(GBytes **)member);
    *(GBytes **)member = g_bytes_new(json_string_value(value), json_string_length(value));
    return true;
}

bool read_strings(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_array(value))
        return fail_type("a list of strings", value, error);
    g_strfreev(*(char ***)member);
    char **strings = *(char ***)member = g_new0(char *, json_array_size(value) + 1);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!read_string(NULL, json_array_get(value, i), &strings[i], error))
            return fail_prefix(error, "item %zu: ", i + 1);
    return true;
}

bool read_environment(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_object(value))
        return fail_type("a table of strings", value, error);
    if (json_object_size(value) > ENVIRONMENT_MAX)
        return fail(error, ERROR_TOO_LARGE, "more than %d variables", ENVIRONMENT_MAX);
    char ***environment = member;
    const char *name;
    json_t *text;
    json_object_foreach (value, name, text) {
        if (!*name || strchr(name, '='))
            return fail(error, ERROR_INVALID, "\"%s\" cannot be the name of a variable", name);
        if (!check_string(text, error))
            return fail_prefix(error, "%s: ", name);
        *environment = g_environ_setenv(*environment, name, json_string_value(text), true);
    }
    return true;
}

bool read_choice(const Field *field, json_t *value, void *member, GError **error)
{
    if (!check_string(value, error))
        return false;
    for (int i = 0; field->choices[i]; i++) {
        if (g_str_equal(field->choices[i], json_string_value(value))) {
            *(int *)member = i;
            return true;
        }
    }
    g_autofree char *all = g_strjoinv(", ", (char **)field->choices);
    g_autofree char *suggestion = text_suggestion(json_string_value(value), field->choices);
    return fail(error, ERROR_INVALID, "\"%s\" is not one of %s%s", json_string_value(value), all,
                suggestion);
}

bool read_struct(const Field *field, json_t *value, void *member, GError **error)
{
    return fields_read(field->fields, value, member, error);
}

bool read_json(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
               G_GNUC_UNUSED GError **error)
{
    json_decref(*(json_t **)member);
    *(json_t **)member = json_incref(value);
    return true;
}

void fields_clear(const Field *fields, void *target)
{
    for (const Field *field = fields; field->name; field++) {
        void *member = (char *)target + field->offset;
        FieldReader *read = field->stores_as ?: field->read;
        if (read == read_string)
            g_clear_pointer((char **)member, g_free);
        else if (read == read_bytes)
            g_clear_pointer((GBytes **)member, g_bytes_unref);
        else if (read == read_strings || read == read_environment)
            g_clear_pointer((char ***)member, g_strfreev);
        else if (read == read_json)
            g_clear_pointer((json_t **)member, json_decref);
        else if (read == read_struct)
            fields_clear(field->fields, member);
    }
}

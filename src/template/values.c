#include "template/values.h"

#include "base/text.h"

enum {
    NAMED_MAX = 64,
    NAME_LENGTH_MAX = 64,
};

bool read_text(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_string(field, value, member, error))
        return false;
    const char *text = *(char **)member;
    return text[strspn(text, " \t\n")] ||
           fail(error, ERROR_INVALID, "is empty; give it a value, or remove it");
}

bool read_user(const Field *field, json_t *value, void *member, GError **error)
{
    json_auto_t *text = json_is_integer(value) && json_integer_value(value) >= 0
                            ? json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value))
                            : json_incref(value);
    return read_text(field, text, member, error);
}

bool read_absolute_path(const Field *field, json_t *value, void *member, GError **error)
{
    return read_text(field, value, member, error) &&
           (g_path_is_absolute(*(char **)member) ||
            fail(error, ERROR_INVALID,
                 "\"%s\" is not an absolute path in the sandbox; write one like \"/workspace\"",
                 *(char **)member));
}

bool read_one_or_more(const Field *field, json_t *value, void *member, GError **error)
{
    json_auto_t *list = json_is_string(value) ? json_pack("[O]", value) : json_incref(value);
    return read_strings(field, list, member, error);
}

bool read_variables(const Field *field, json_t *value, void *member, GError **error)
{
    json_auto_t *texts = json_copy(value);
    const char *name;
    json_t *given;
    json_object_foreach (value, name, given) {
        if (json_is_real(given))
            return fail(error, ERROR_INVALID,
                        "%s: put this number in quotes, so that 3.10 cannot become 3.1", name);
        if (json_is_integer(given) || json_is_boolean(given)) {
            g_autofree char *text = json_text(given);
            json_object_set_new(texts, name, json_string(text));
        }
    }
    return read_environment(field, texts, member, error);
}

char *suggest_key(const char *word, json_t *table)
{
    g_autofree const char **names = g_new0(const char *, json_object_size(table) + 1);
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (table, name, value)
        names[count++] = name;
    return text_suggestion(word, names);
}

ErrorKind mistake_kind(const GError *error)
{
    ErrorKind kind = error_kind(error);
    return kind == ERROR_TOO_LARGE || kind == ERROR_EXHAUSTED ? kind : ERROR_INVALID;
}

void strings_sort(char **strings)
{
    qsort(strings, g_strv_length(strings), sizeof *strings, text_compare);
}

bool check_name(const char *name, GError **error)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.");
    if (!name[length] && length <= NAME_LENGTH_MAX && !strchr("-.", *name))
        return true;
    return fail(error, ERROR_INVALID,
                "a name is up to %d ASCII letters, digits, \"_\", \"-\" and \".\", and starts with "
                "neither of the last two; rename it",
                NAME_LENGTH_MAX);
}

bool check_named_count(const json_t *table, GError **error)
{
    return json_object_size(table) <= NAMED_MAX ||
           fail(error, ERROR_TOO_LARGE, "there are %zu, and the limit is %d",
                json_object_size(table), NAMED_MAX);
}

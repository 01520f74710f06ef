#include "base/json.h"

#include "base/text.h"

enum {
    VALUES_MAX = 1 << 20
};

/* A value takes a hundred times as much memory as its shortest text. */
static bool has_too_many_values(const char *text, size_t size)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; size > VALUES_MAX && i < size; i++) {
        quoted ^= text[i] == '"';
        count += !quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{');
        i += text[i] == '\\';
    }
    return count > VALUES_MAX;
}

json_t *json_parse_object(const char *text, size_t size, GError **error)
{
    if (has_too_many_values(text, size))
        return fail_null(error, ERROR_TOO_LARGE, "JSON may hold at most %d values", VALUES_MAX);
    size_t bom = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_auto_t *value = json_loadb(text ? text + bom : "", size - bom,
                                    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (!value)
        return fail_null(error, ERROR_INVALID, "not valid JSON at line %d, column %d: %s",
                         problem.line, problem.column, problem.text);
    if (!json_is_object(value))
        return fail_null(error, ERROR_INVALID, "expected a JSON object");
    return g_steal_pointer(&value);
}

static int append(const char *data, size_t size, void *text)
{
    g_string_append_len(text, data, (gssize)size);
    return 0;
}

char *json_text(const json_t *value)
{
    GString *text = g_string_sized_new(512);
    json_dump_callback(value, append, text,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return g_string_free(text, false);
}

json_t *json_from_bytes(const void *data, size_t size)
{
    g_autoptr(GString) text = text_repair(data, size);
    return json_stringn_nocheck(text->str, text->len);
}

json_t *json_from_text(const char *text)
{
    return text ? json_from_bytes(text, strlen(text)) : json_null();
}

json_t *json_from_strings(char *const *strings)
{
    json_t *array = json_array();
    for (; strings && *strings; strings++)
        json_array_append_new(array, json_from_text(*strings));
    return array;
}

json_t *json_from_environment(char *const *environment)
{
    json_t *object = json_object();
    for (; environment && *environment; environment++) {
        g_auto(GStrv) pair = g_strsplit(*environment, "=", 2);
        if (g_strv_length(pair) == 2)
            json_object_set_new(object, pair[0], json_from_text(pair[1]));
    }
    return object;
}

json_t *json_from_time(int64_t ms)
{
    time_t seconds = ms / 1000;
    struct tm utc;
    char text[32];
    if (ms == 0 || !gmtime_r(&seconds, &utc) || !strftime(text, sizeof text, "%FT%T", &utc))
        return json_null();
    return json_sprintf("%s.%03dZ", text, (int)(ms % 1000));
}

const char *json_get_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_t *json_from_error(const GError *error)
{
    return json_pack("{s:s, s:o}", "code", error_kind_name(error_kind(error)), "message",
                     json_from_text(error->message));
}

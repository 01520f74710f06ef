#include "tool/tool.h"

#include "base/id.h"
#include "base/text.h"
#include "tool/scratch.h"

enum {
    NOTE_ROOM = 1024,
    LINE_SEARCH = 200, /* how far a cut moves to fall between two lines */
    SCALAR_SIZE_MAX = 32,
};

static const double EXACT_MAX = 0x1p53;

json_t *scalar_as_meant(const json_t *value)
{
    double real = json_real_value(value);
    if (json_is_real(value) && ABS(real) < EXACT_MAX && real == (double)(json_int_t)real)
        return json_integer((json_int_t)real);
    size_t size = json_string_length(value);
    if (!size || size > SCALAR_SIZE_MAX)
        return NULL;
    g_autofree char *text = g_ascii_strdown(json_string_value(value), -1);
    return json_loads(text, JSON_DECODE_ANY, NULL);
}

bool tool_read_arguments(const Tool *tool, json_t *arguments, void *values, GError **error)
{
    json_auto_t *meant = json_copy(arguments);
    for (const Field *field = tool->parameters; field->name; field++) {
        if (field->read != read_integer && field->read != read_number && field->read != read_bool)
            continue;
        json_t *value = scalar_as_meant(json_object_get(arguments, field->name));
        if (value)
            json_object_set_new(meant, field->name, value);
    }
    return fields_read(tool->parameters, meant, values, error);
}

/* A folder named "~" would be made without a word, and `rm -r ~` is how it would be tidied up. */
char *call_path(const Call *call, const char *path, GError **error)
{
    if (g_str_equal(path, "~") || g_str_has_prefix(path, "~/"))
        return fail_null(error, ERROR_INVALID,
                         "path: only the shell expands \"~\"; give an absolute path, or one that "
                         "starts at the working directory");
    return session_path(call->session, path);
}

static void add_block(Call *call, const void *text, size_t size)
{
    json_array_append_new(call->content, json_pack("{s:s, s:o}", "type", "text", "text",
                                                   json_from_bytes(text, size)));
}

void call_say(Call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_block(call, text, strlen(text));
}

/* A little after `at`: the start of a line, or else of a character. */
static size_t cut_near(const GString *text, size_t at)
{
    const char *line_end = memchr(text->str + at, '\n', LINE_SEARCH);
    const char *cut = line_end ? line_end + 1 : g_utf8_find_next_char(text->str + at, NULL);
    return (size_t)(cut - text->str);
}

static char *keep_whole(Call *call, const GString *text)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = call_scratch_path(call, ".txt");
    if (!scratch_keep(call, path, text->str, text->len, &error))
        return g_strdup_printf("they could not be kept: %.200s", error->message);
    call_set(call, "full_text", json_from_text(path));
    return g_strdup_printf("read_file or grep can open the whole text at %s", path);
}

void call_add_text(Call *call, const void *data, size_t size)
{
    g_autoptr(GString) text = text_repair(data, size);
    if (text->len > RESULT_TEXT_MAX) {
        size_t room = (RESULT_TEXT_MAX - NOTE_ROOM) / 2;
        size_t from = cut_near(text, room - LINE_SEARCH);
        size_t length = cut_near(text, text->len - room) - from;
        g_autofree char *whereabouts = keep_whole(call, text);
        g_autofree char *note =
            g_strdup_printf("\n[%zu bytes were cut here; %s]\n", length, whereabouts);
        g_string_insert(g_string_erase(text, (gssize)from, (gssize)length), (gssize)from, note);
    }
    add_block(call, text->str, text->len);
}

void call_add_image(Call *call, const char *media_type, const void *data, size_t size)
{
    g_autofree char *encoded = g_base64_encode(data, size);
    json_array_append_new(call->content,
                          json_pack("{s:s, s:s, s:o}", "type", "image", "mimeType", media_type,
                                    "data", json_string_nocheck(encoded)));
}

char *call_scratch_path(const Call *call, const char *suffix)
{
    g_autofree char *id = id_new();
    return g_strconcat(call->session->scratch, "/result-", id, suffix, NULL);
}

void call_set(Call *call, const char *key, json_t *value)
{
    json_object_set_new(call->data, key, value);
}

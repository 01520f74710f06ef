#include "tool/tool.h"

#include "base/id.h"
#include "base/text.h"
#include "tool/scratch.h"

enum {
    NOTE_ROOM = 1024,
    LINE_SEARCH = 200, /* how far a cut moves to fall between two lines */
};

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
    scratch_trim(call);
    if (!files_write(call->sandbox, (FileRequest){.path = path}, text->str, text->len, call->wait,
                     &error))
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

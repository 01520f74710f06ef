#include "template/document.h"

#include "base/text.h"
#include "template/file.h"
#include "template/toml.h"
#include "template/values.h"

enum {
    DOCUMENT_SIZE_MAX = 256 << 10,
    NESTING_MAX = 16, /* of brackets, and of the parts of a dotted key */
};

void document_free(Document *document)
{
    if (!document)
        return;
    g_free(document->path);
    g_free(document->folder);
    json_decref(document->root);
    json_decref(document->places);
    g_free(document);
}

static int line_of(const char *text, const char *position)
{
    int line = 1;
    for (; text < position; text++)
        line += *text == '\n';
    return line;
}

/* The length of the comment or string that starts at `start`, or 0 if none does. */
static size_t measure_free_text(const char *start)
{
    char quote = *start;
    if (quote != '"' && quote != '\'')
        return quote == '#' ? strcspn(start, "\n") : 0;
    size_t fence = start[1] == quote && start[2] == quote ? 3 : 1;
    const char *end = start + fence;
    while (*end && strncmp(end, start, fence) != 0 && (fence == 3 || *end != '\n'))
        end += quote == '"' && end[0] == '\\' && end[1] ? 2 : 1;
    /* Up to two more quotes before a closing fence of three belong to the string. */
    for (size_t left = fence == 3 ? 5 : 1; left > 0 && *end == quote; left--)
        end++;
    return (size_t)(end - start);
}

/* Copies `text` without indentation and with plain spaces between its tokens, and finds what toml++
 * cannot be trusted with: it recurses without bound on dotted keys, and its test for white space is
 * undefined for some letters outside ASCII. A failure is about the copy's last line. */
static bool screen(const char *text, GString *copy, GError **error)
{
    int brackets = 0;
    int dots = 0;
    while (*text) {
        size_t length = measure_free_text(text);
        gunichar character = g_utf8_get_char(text);
        if (character != '\n' && g_unichar_isspace(character)) {
            if (copy->len > 0 && copy->str[copy->len - 1] != '\n')
                g_string_append_c(copy, ' ');
            text = g_utf8_next_char(text);
            continue;
        }
        if (character > 0x7f)
            return fail(
                error, ERROR_INVALID,
                "U+%04X cannot stand outside a string; remove it, or put text in straight quotes",
                character);
        brackets += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
        dots = strchr("=,\n", *text) ? 0 : dots + (*text == '.');
        if (brackets > NESTING_MAX || dots >= NESTING_MAX)
            return fail(error, ERROR_INVALID, "nested more than %d deep, which is the limit",
                        NESTING_MAX);
        g_string_append_len(copy, text, (gssize)MAX(length, 1));
        text += MAX(length, 1);
    }
    return true;
}

static const char *syntax_advice(const char *complaint)
{
    static const struct {
        const char *sign, *advice;
    } table[] = {
        {"escape sequence", "; write / in paths, and \\\\ or single quotes for a real backslash"},
        {"unicode scalar", "; write / in paths, and \\\\ or single quotes for a real backslash"},
        {"saw '`'", "; remove the Markdown fence"},
        {"redefine", "; keep one of the two"},
        {"expected '='", "; a template is TOML, with lines such as key = \"value\""},
        {"string:", "; check its closing quote"},
        {"array:", "; check its commas and its closing bracket"},
        {"inline table:", "; keep it on one line, with commas only between its keys"},
        {"header:", "; write one like [services.web]"},
        {"", "; text goes in quotes, as in memory = \"8GiB\", and a comment starts with #"},
    };
    size_t row = 0;
    while (!strstr(complaint, table[row].sign))
        row++;
    return table[row].advice;
}

static bool parse(Document *document, const GString *text, GError **error)
{
    const char *end = NULL;
    if (!g_utf8_validate_len(text->str, text->len, &end))
        return fail(error, ERROR_INVALID, "%s:%d: this is %s; save the file as UTF-8",
                    document->path, line_of(text->str, end),
                    *end ? "not UTF-8 text" : "binary, or UTF-16 with no BOM");
    g_autoptr(GString) copy = g_string_sized_new(text->len);
    if (!screen(text->str, copy, error))
        return fail_prefix(error, "%s:%d: ", document->path,
                           line_of(copy->str, copy->str + copy->len));
    json_error_t problem;
    document->root = toml_parse(copy->str, copy->len, &document->places, &problem);
    if (document->root)
        return true;
    problem.text[0] = g_ascii_tolower(problem.text[0]);
    g_autofree char *complaint = text_escape(problem.text, "");
    return fail(error, ERROR_INVALID, "%s:%d: %s%s", document->path, problem.line, complaint,
                syntax_advice(complaint));
}

Document *document_load(const char *path, GError **error)
{
    g_autoptr(File) file = file_find(path, error);
    g_autoptr(GString) text = file ? file_read_portable(file, DOCUMENT_SIZE_MAX, error) : NULL;
    if (!text)
        return NULL;
    g_autoptr(Document) document = g_new0(Document, 1);
    document->folder = g_path_get_dirname(file->path);
    document->path = g_steal_pointer(&file->path);
    return parse(document, text, error) ? g_steal_pointer(&document) : NULL;
}

/* The place of the key that `*message` starts with, as `KEY: `, `"KEY"` or `unknown key "KEY"`. */
static const json_t *take_key(const json_t *places, const char **message)
{
    const char *start = *message;
    if (g_str_has_prefix(start, "unknown key "))
        start += strlen("unknown key ");
    bool quoted = *start == '"';
    const char *end = strstr(start + quoted, quoted ? "\"" : ": ");
    if (!end)
        return NULL;
    *message = quoted ? "" : end + 2;
    return json_object_getn(places, start + quoted, (size_t)(end - start - quoted));
}

static unsigned follow_keys(const Document *document, const char *message, int *line)
{
    unsigned depth = 0;
    const json_t *places = document->places;
    for (const json_t *place; (place = take_key(places, &message)); depth++) {
        *line = (int)json_integer_value(json_object_get(place, "line"));
        places = json_object_get(place, "keys");
    }
    return depth;
}

unsigned document_depth_of(const Document *document, const char *message)
{
    int line = 0;
    return follow_keys(document, message, &line);
}

bool document_blame(const Document *document, GError **error)
{
    int line = 1;
    follow_keys(document, (*error)->message, &line);
    (*error)->code = (int)mistake_kind(*error);
    return fail_prefix(error, "%s:%d: ", document->path, line);
}

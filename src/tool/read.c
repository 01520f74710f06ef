#include "base/encoding.h"
#include "base/text.h"
#include "tool/document.h"
#include "tool/scratch.h"
#include "tool/table.h"

enum {
    SCAN_MS = 5 * 60000, /* a guest can send a file that never ends */
};

typedef struct {
    char *path;
    Window window;
} Arguments;

/* A file as it comes from the guest. */
typedef struct {
    Conversation *guest;
    char data[CHUNK_SIZE];
    size_t size;
} Input;

/* Tops `data` up; it stays short only at the file's end. */
static bool refill(Input *input, GError **error)
{
    if (!wait_sleep(input->guest->channel.wait, 0))
        return fail_errno(error, "the offset was not reached");
    ssize_t got = 1;
    while (input->size < sizeof input->data &&
           (got = conversation_read(input->guest, input->data + input->size,
                                    sizeof input->data - input->size, error)) > 0)
        input->size += (size_t)got;
    return got >= 0;
}

static void drop(Input *input, size_t size)
{
    input->size -= size;
    memmove(input->data, input->data + size, input->size);
}

/* A character that the end of `data` has split stays there. */
static char *convert(Input *input, const Encoding *encoding, size_t *size, GError **error)
{
    size_t used = 0;
    char *text =
        g_convert(input->data, (gssize)input->size, "UTF-8", encoding->name, &used, size, NULL);
    if (text && used) {
        drop(input, used);
        return text;
    }
    g_free(text);
    return fail_null(error, ERROR_INVALID,
                     "it is not valid text: it starts as %s, and is damaged or cut short",
                     encoding->name);
}

static bool scan(Input *input, const Encoding *encoding, Page *page, GError **error)
{
    bool is_utf8 = g_str_equal(encoding->name, "UTF-8");
    drop(input, encoding->mark_size);
    while (input->size) {
        size_t size = input->size;
        g_autofree char *converted = NULL;
        if (is_utf8)
            input->size = 0;
        else if (!(converted = convert(input, encoding, &size, error)))
            return false;
        if (!page_add(page, converted ?: input->data, size))
            break;
        if (!refill(input, error))
            return false;
    }
    return true;
}

static void tell_separator(Call *call, const char *path, const Page *page)
{
    const char *separator = separator_of(path, (const char *)page->kept.data, page->kept.length);
    if (!separator || page->window.offset || page->window.column)
        return;
    call_set(call, "separator", json_string(separator));
    if (!g_str_equal(separator, "commas"))
        call_say(call, "[The cells of this table are separated by %s.]", separator);
}

static bool show_text(Call *call, const char *path, Input *input, Window window, GError **error)
{
    bool is_result = scratch_holds(call, path);
    g_auto(Page) page = {window, .repairs = is_result};
    const Encoding *encoding = encoding_of(input->data, is_result ? 0 : input->size);
    call_set(call, "encoding", json_string(encoding->name));
    if (!scan(input, encoding, &page, error) || !page_show(&page, call, error))
        return false;
    tell_separator(call, path, &page);
    return true;
}

/* Takes over `guest`. */
static bool show_file(Call *call, const char *path, Conversation *guest, Window window,
                      GError **error)
{
    g_autoptr(Conversation) owned = guest;
    Input input = {owned};
    if (!refill(&input, error))
        return false;
    const FileFormat *format =
        scratch_holds(call, path) ? NULL : file_format_of(path, input.data, input.size);
    if (!format)
        return show_text(call, path, &input, window, error);
    g_clear_pointer(&owned, conversation_free); /* the guest need not wait for the reader */
    if (format->parser)
        return document_show(call, path, format, window, error);
    return fail(error, ERROR_INVALID, "it is not text, but %s%s%s", format->name,
                format->advice ? "; " : "", format->advice ?: "");
}

static char *describe_entry(const json_t *entry)
{
    g_autofree char *name = text_escape(json_get_string(entry, "name"), "");
    g_autofree char *target = text_escape(json_get_string(entry, "target") ?: "", "");
    if (g_str_equal(json_get_string(entry, "type"), "directory"))
        return g_strdup_printf("%s/\n", name);
    if (*target)
        return g_strdup_printf("%s -> %s\n", name, target);
    return g_strdup_printf("%s (%" JSON_INTEGER_FORMAT " bytes)\n", name,
                           json_integer_value(json_object_get(entry, "size")));
}

static bool show_folder(Call *call, const char *path, Window window, GError **error)
{
    json_auto_t *entries =
        files_list(call->sandbox, (FileRequest){.path = path}, call->wait, error);
    if (!entries)
        return false;
    size_t count = json_array_size(entries);
    call_say(call, "[This is a folder, with %zu %s.]", count, count == 1 ? "entry" : "entries");
    call_set(call, "entries", json_integer((json_int_t)count));
    g_auto(Page) page = {window};
    for (size_t i = 0; i < count; i++) {
        g_autofree char *line = describe_entry(json_array_get(entries, i));
        if (!page_add(&page, line, strlen(line)))
            break;
    }
    return !count || page_show(&page, call, error);
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autofree char *path = call_path(call, arguments->path, error);
    if (!path)
        return false;
    call_set(call, "path", json_from_text(path));
    g_autoptr(GError) failure = NULL;
    Conversation *guest =
        files_open(call->sandbox, REQUEST_READ, (FileRequest){.path = path, .length = UINT64_MAX},
                   wait_at_most(call->wait, SCAN_MS), &failure);
    if (guest)
        return show_file(call, path, guest, arguments->window, error) ||
               fail_prefix(error, "cannot read %s: ", path);
    if (error_kind(failure) == ERROR_IS_DIRECTORY)
        return show_folder(call, path, arguments->window, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

const Tool read_file_tool = {
    .name = "read_file",
    .description = "Read a file. Text, CSV included, comes as it is, with no line numbers. An "
                   "image comes as a picture; a workbook (xlsx), a PDF or a Word document (docx) "
                   "as text; a folder as a list. Long text comes in pages, each with a note on how "
                   "to go on.",
    .capability = "filesystem",
    .flags = TOOL_READ_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Arguments, path, read_string, .required = true,
                  .help = "The file. A relative path starts at the working directory."),
            FIELD_AS("offset", Arguments, window.offset, read_integer,
                     .help = "How many lines to skip. 0, the default, starts at the first line."),
            FIELD_AS("limit", Arguments, window.limit, read_integer,
                     .help = "The most lines to return. By default, all that fit in a page."),
            FIELD_AS("column", Arguments, window.column, read_integer,
                     .help = "Only to go on within a line that is longer than a page: how many of "
                             "its bytes to skip, as the note says."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

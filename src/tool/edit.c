#include "base/encoding.h"
#include "tool/replace.h"
#include "tool/table.h"
#include "tool/turn.h"
#include "wire/fd.h"

enum {
    EDIT_MS = 60000
};

typedef struct {
    char *path;
    Replacement replacement;
} Arguments;

/* Two paths can name one file, so turns go by what holds it. Mounts and the host are shared. */
static const char *holder_of_files(const Sandbox *sandbox)
{
    const GArray *mounts = sandbox_blueprint(sandbox)->machine.mounts;
    return sandbox_provider(sandbox)->is_host || (mounts && mounts->len) ? "host"
                                                                         : sandbox_id(sandbox);
}

static bool save(Call *call, const char *path, const GString *text, const Encoding *encoding,
                 GError **error)
{
    size_t size = 0;
    g_autofree char *encoded =
        g_convert(text->str, (gssize)text->len, encoding->name, "UTF-8", NULL, &size, error);
    g_autoptr(Conversation) guest = encoded
                                        ? files_open(call->sandbox, REQUEST_WRITE,
                                                     (FileRequest){.path = path}, call->wait, error)
                                        : NULL;
    return guest && conversation_write(guest, encoding->mark, encoding->mark_size, error) &&
           conversation_write(guest, encoded, size, error) && conversation_finish(guest, error);
}

static void report(Call *call, const char *path, Replaced replaced)
{
    if (replaced.count == 1)
        call_say(call, "Replaced the match at line %zu of %s.", replaced.line, path);
    else
        call_say(call, "Replaced %zu matches in %s, the first at line %zu.", replaced.count, path,
                 replaced.line);
    call_set(call, "path", json_from_text(path));
    call_set(call, "replacements", json_integer((json_int_t)replaced.count));
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autofree char *path = call_path(call, arguments->path, error);
    if (!path)
        return false;
    call->wait = wait_at_most(call->wait, EDIT_MS);
    auto_fd turn = turn_take(call, holder_of_files(call->sandbox), 1, error);
    g_autoptr(GBytes) bytes = turn < 0 ? NULL
                                       : files_read(call->sandbox, (FileRequest){.path = path},
                                                    EDITED_SIZE_MAX, call->wait, error);
    if (!bytes)
        return false;
    const Encoding *encoding = NULL;
    g_autoptr(GString) text =
        text_decode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &encoding, error);
    Replaced replaced = {0};
    g_autoptr(GString) edited =
        text ? replace_text(text, &arguments->replacement, &replaced, error) : NULL;
    if (!edited)
        return fail_prefix(error, "%s was left as it is: ", path);
    if (!save(call, path, edited, encoding, error))
        return false;
    report(call, path, replaced);
    return true;
}

const Tool edit_file_tool = {
    .name = "edit_file",
    .description = "Replace exact text in a text file. `old` must match in one place only, unless "
                   "replace_all is set. Write line ends as \\n: the file keeps its own line ends, "
                   "encoding and mode.",
    .capability = "filesystem",
    .parameters =
        (const Field[]){
            FIELD(Arguments, path, read_string, .required = true,
                  .help = "The file. A relative path starts at the working directory."),
            FIELD_AS("old", Arguments, replacement.old, read_string, .required = true,
                     .help = "The text to replace, exactly as read_file shows it, with enough "
                             "around it to match only once."),
            FIELD_AS("new", Arguments, replacement.new, read_string, .required = true,
                     .help = "What takes its place. May be empty."),
            FIELD_AS("replace_all", Arguments, replacement.all, read_bool,
                     .help = "Replace every match. False by default."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

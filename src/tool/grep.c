#include "tool/format.h"
#include "tool/ripgrep.h"
#include "tool/scratch.h"
#include "tool/table.h"

enum {
    CONTEXT_MAX = 100,
    SIGNATURE_SIZE = 32,
    EXIT_TROUBLE = 2, /* also for a file that it could not read, of which it says nothing */
};

typedef struct {
    char *pattern, *path, *glob;
    int64_t context;
} Arguments;

/* ripgrep would match nothing with "./a" or "/folder/a", and has "/a" for both. */
static char *glob_option(const char *glob, const char *folder)
{
    bool excludes = *glob == '!';
    glob += excludes;
    const char *start = *glob == '.' ? "." : folder;
    if (g_str_has_prefix(glob, start) && glob[strlen(start)] == '/')
        glob += strlen(start);
    return g_strconcat(excludes ? "--glob=!" : "--glob=", glob, NULL);
}

/* Each value shares a word with its option, so that none can be taken for another option. */
static char **selecting_options(const Arguments *arguments, const char *folder)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_autofree char *top = g_canonicalize_filename(folder, "/");
    g_autofree char *glob = glob_option(arguments->glob ?: "", top);
    g_strv_builder_add_many(options, "--no-config", "--no-messages", "--no-ignore-messages",
                            "--hidden", "--sort=path", NULL);
    if (arguments->glob && *arguments->glob)
        g_strv_builder_add(options, glob);
    g_strv_builder_add(options, "--glob=!.git/");
    if (g_str_equal(top, "/")) /* the working directory of most images */
        g_strv_builder_add(options, "--glob=!/{dev,proc,sys,.hutch}/");
    return g_strv_builder_end(options);
}

static char **matching_options(const Arguments *arguments, bool is_folder)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_autofree char *pattern = g_strconcat("--regexp=", arguments->pattern, NULL);
    g_autofree char *context = g_strdup_printf("--context=%d", (int)arguments->context);
    g_strv_builder_add_many(options, "--no-config", "--no-messages", "--no-mmap", "--threads=1",
                            "--color=never", "--no-heading", "--with-filename", "--line-number",
                            "--crlf", "--max-columns=500", "--max-columns-preview", context,
                            pattern, NULL);
    if (!is_folder)
        g_strv_builder_add(options, "--text"); /* a log may have a stray NUL */
    return g_strv_builder_end(options);
}

/* Whole lines, each with `prefix` in the place of ripgrep's "./", and with no carriage return. */
static GString *tidy(const Buffer *lines, const char *prefix, bool *is_cut)
{
    GString *text = g_string_new(NULL);
    const char *data = (const char *)lines->data;
    size_t at = 0;
    for (const char *end; at < lines->length && text->len <= FINDINGS_MAX &&
                          (end = memchr(data + at, '\n', lines->length - at));) {
        const char *line = data + at;
        at = (size_t)(end - data) + 1;
        if (line[0] == '.' && line[1] == '/') {
            g_string_append(text, prefix);
            line += 2;
        }
        g_string_append_len(text, line, end - line - (end > line && end[-1] == '\r'));
        g_string_append_c(text, '\n');
    }
    *is_cut = at < lines->length || lines->length > FINDINGS_MAX;
    return text;
}

static bool report(Call *call, const Findings *findings, const char *prefix, GError **error)
{
    bool is_cut = false;
    const Exit *exit = &findings->exit;
    g_autoptr(GString) text = tidy(&findings->lines, prefix, &is_cut);
    g_autoptr(GString) complaints = capture_text(&findings->complaints);
    if (exit->returncode == EXIT_TROUBLE && complaints->len && !text->len)
        return fail(error, ERROR_INVALID, "ripgrep refuses the pattern or the glob: %s",
                    g_strchomp(complaints->str));
    const char *ending = is_cut            ? "there are too many matches"
                         : exit->timed_out ? "it took too long"
                         : exit->signal    ? "ripgrep ran out of memory or was killed"
                                           : NULL;
    call_set(call, "found", json_boolean(text->len));
    call_set(call, "complete", json_boolean(!ending));
    if (ending)
        g_string_append_printf(text, "[The search ended early: %s. Narrow it by path or glob.]",
                               ending);
    else if (!text->len)
        g_string_assign(text, "No matches.");
    call_add_text(call, text->str, text->len);
    return true;
}

/* Its text is packed, so "No matches." would be no true answer. */
static bool check_searchable(Call *call, const char *path, GError **error)
{
    char start[SIGNATURE_SIZE];
    FileRequest request = {.path = path, .length = sizeof start};
    g_autoptr(Conversation) guest =
        files_open(call->sandbox, REQUEST_READ, request, call->wait, error);
    ssize_t size = guest ? conversation_read(guest, start, sizeof start, error) : -1;
    if (size < 0)
        return false;
    const FileFormat *format =
        scratch_holds(call, path) ? NULL : file_format_of(path, start, (size_t)size);
    if (!format)
        return true;
    const char *advice = format->parser ? "use read_file" : format->advice;
    return fail(error, ERROR_INVALID, "%s is not text, but %s; %s", path, format->name,
                advice ?: "only text is searched");
}

/* A folder is searched from within, so that a glob starts there. `*prefix` gets what "./" means. */
static bool aim(Call *call, const char *path, char **folder, char **target, char **prefix,
                GError **error)
{
    json_auto_t *entry = files_stat(
        call->sandbox, (FileRequest){.path = path, .flags = FILE_FOLLOW}, call->wait, error);
    if (!entry)
        return false;
    const char *type = json_get_string(entry, "type");
    bool is_folder = g_str_equal(type, "directory");
    if (!is_folder && !g_str_equal(type, "file"))
        return fail(error, ERROR_INVALID, "%s is neither a regular file nor a folder", path);
    if (!is_folder && !check_searchable(call, path, error))
        return false;
    const char *workdir = sandbox_blueprint(call->sandbox)->workdir;
    bool is_absolute = g_path_is_absolute(path);
    *folder =
        is_folder ? g_build_filename(is_absolute ? "" : workdir, path, NULL) : g_strdup(workdir);
    *target = is_folder ? g_strdup(".") : g_strconcat(is_absolute ? "" : "./", path, NULL);
    *prefix = !is_folder || g_str_equal(path, ".")
                  ? g_strdup("")
                  : g_strconcat(path, g_str_has_suffix(path, "/") ? "" : "/", NULL);
    return true;
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autofree char *path =
        call_path(call, arguments->path && *arguments->path ? arguments->path : ".", error);
    g_autofree char *folder = NULL;
    g_autofree char *target = NULL;
    g_autofree char *prefix = NULL;
    if (!path || !aim(call, path, &folder, &target, &prefix, error))
        return false;
    g_auto(GStrv) selecting = selecting_options(arguments, folder);
    g_auto(GStrv) matching = matching_options(arguments, g_str_equal(target, "."));
    g_auto(Findings) findings = NO_FINDINGS;
    if (!command_check(&(Command){.line.argv = matching, .env = selecting}, NULL))
        return fail(error, ERROR_TOO_LARGE, "a pattern or a glob takes at most 128 KiB");
    return ripgrep_run(call,
                       (SearchRequest){.folder = folder,
                                       .target = target,
                                       .selecting = selecting,
                                       .matching = matching},
                       &findings, error) &&
           report(call, &findings, prefix, error);
}

const Tool grep_tool = {
    .name = "grep",
    .description =
        "Search the contents of files with ripgrep. Each match is given as path:line:text, and "
        "each line of context as path-line-text. Long lines are cut. Symbolic links and what "
        ".gitignore excludes may be passed over, unless `path` names them. Only text is searched: "
        "open a PDF, xlsx or docx with read_file.",
    .capability = "filesystem",
    .flags = TOOL_READ_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Arguments, pattern, read_string, .required = true,
                  .help = "A regular expression for one line, with no look-around. Start it with "
                          "(?i) to ignore case; escape ( [ { . * + ? with a backslash."),
            FIELD(Arguments, path, read_string,
                  .help = "A file or a folder. By default, the working directory."),
            FIELD(Arguments, glob, read_string,
                  .help = "Which files of the folder to search, such as *.py, src/**/*.{c,h} or, "
                          "to leave some out, !*.log."),
            FIELD(Arguments, context, read_integer, .max = CONTEXT_MAX,
                  .help = "How many lines to show before and after each match."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

#include "tool/ripgrep.h"
#include "tool/table.h"

enum {
    CONTEXT_MAX = 100,
    EXIT_TROUBLE = 2, /* also for a file that it could not read, of which it says nothing */
};

typedef struct {
    char *pattern, *path, *glob;
    int64_t context;
} Arguments;

/* Each value shares a word with its option, so that none can be taken for another option. */
static char **selecting_options(const Arguments *arguments)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_autofree char *glob = g_strconcat("--glob=", arguments->glob, NULL);
    g_strv_builder_add_many(options, "--no-config", "--no-messages", "--no-ignore-messages",
                            "--hidden", "--sort=path", NULL);
    if (arguments->glob && *arguments->glob)
        g_strv_builder_add(options, glob);
    g_strv_builder_add(options, "--glob=!.git/");
    return g_strv_builder_end(options);
}

static char **matching_options(const Arguments *arguments)
{
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_autofree char *pattern = g_strconcat("--regexp=", arguments->pattern, NULL);
    g_autofree char *context = g_strdup_printf("--context=%d", (int)arguments->context);
    g_strv_builder_add_many(options, "--no-config", "--no-messages", "--no-mmap", "--threads=1",
                            "--color=never", "--no-heading", "--with-filename", "--line-number",
                            "--crlf", "--max-columns=500", "--max-columns-preview", context,
                            pattern, NULL);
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
    const char *workdir = sandbox_blueprint(call->sandbox)->workdir;
    bool is_absolute = g_path_is_absolute(path);
    *folder =
        !is_folder ? g_strdup(workdir) : g_build_filename(is_absolute ? "/" : workdir, path, NULL);
    *target = is_folder ? g_strdup(".") : g_strconcat(is_absolute ? "" : "./", path, NULL);
    *prefix =
        !is_folder || g_str_equal(path, ".") ? g_strdup("") : g_build_filename(path, "/", NULL);
    return true;
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autofree char *path =
        session_path(call->session, arguments->path && *arguments->path ? arguments->path : ".");
    g_autofree char *folder = NULL;
    g_autofree char *target = NULL;
    g_autofree char *prefix = NULL;
    g_auto(GStrv) selecting = selecting_options(arguments);
    g_auto(GStrv) matching = matching_options(arguments);
    g_auto(Findings) findings = NO_FINDINGS;
    if (!command_check(&(Command){.line.argv = matching, .env = selecting}, NULL))
        return fail(error, ERROR_TOO_LARGE, "a pattern or a glob takes at most 128 KiB");
    return aim(call, path, &folder, &target, &prefix, error) &&
           ripgrep_run(call,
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
        "each line of context as path-line-text. Long lines are cut. Binary files, symbolic links "
        "and what .gitignore excludes may be passed over, unless `path` names them.",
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

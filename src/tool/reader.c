#include "tool/reader.h"

#include "base/paths.h"
#include "base/text.h"
#include "sandbox/run.h"
#include "tool/turn.h"
#include "wire/fd.h"

enum {
    READERS_MAX = 4, /* at once; no session's budget counts them */
    READER_MEMORY = 1 << 30,
    READER_PIDS = 32,
    READER_SECONDS = 60,
    ANSWER_SIZE_MAX = 32 << 20,
    COMPLAINT_SIZE_MAX = 1024,
    STATUS_REFUSED = 3,
};

static Throwaway *start(const Call *call, GError **error)
{
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    options.recipe.template = g_strdup("builtin:reader");
    options.resources = (Resources){0, READER_MEMORY, READER_PIDS, {NETWORK_OFFLINE}};
    options.limits = LIMITS_BEST_EFFORT;
    options.detached = true;
    /* The first use builds the template, which would never end if each client's timeout undid it.
     */
    Preparer *preparer = call->session->sessions->preparer;
    Sandbox *sandbox = sandbox_from_options(preparer, &PRINCIPAL_OPERATOR, &options, KEPT_HIDDEN,
                                            preparer->lifetime, error);
    if (!sandbox)
        g_prefix_error(error, "the sandbox that reads documents, of the template `reader`, did not "
                              "start: ");
    return sandbox;
}

static bool check(const Result *result, GError **error)
{
    if (result->exit.timed_out)
        return fail(error, ERROR_TOO_LARGE, "it takes more than %d s to read", READER_SECONDS);
    if (result->exit.oom_killed || capture_is_cut(&result->streams[0]))
        return fail(error, ERROR_TOO_LARGE, "it takes too much memory to read");
    g_autoptr(GString) said = capture_text(&result->streams[1]);
    g_autofree char *complaint = text_escape(said->str, "\n");
    if (result->exit.returncode == STATUS_REFUSED)
        return fail(error, ERROR_INVALID, "%s", complaint);
    return result->exit.returncode == 0 ||
           fail(error, ERROR_GUEST, "its parser ended with status %d. %s", result->exit.returncode,
                complaint);
}

static GBytes *run(const Call *call, const char *parser, GBytes *file, GError **error)
{
    g_autofree char *path = path_of_data("templates/reader/parse.py");
    g_autofree char *script = NULL;
    if (!g_file_get_contents(path, &script, NULL, error))
        return NULL;
    g_autoptr(Throwaway) sandbox = start(call, error);
    Command command = {.line.argv = (char *[]){"python3", "-Ic", script, (char *)parser, NULL},
                       .timeout = READER_SECONDS * INT64_C(1000)};
    g_auto(Result) result = {{{.head_size = ANSWER_SIZE_MAX}, {.tail_size = COMPLAINT_SIZE_MAX}}};
    if (!sandbox || !sandbox_run(sandbox, &command, file, &result, call->wait, error) ||
        !check(&result, error))
        return NULL;
    return g_bytes_new(result.streams[0].head.data, result.streams[0].head.length);
}

GBytes *reader_parse(const Call *call, const char *parser, GBytes *file, GError **error)
{
    auto_fd turn = turn_take(call, "readers", READERS_MAX, error);
    return turn < 0 ? NULL : run(call, parser, file, error);
}

#include "prepare/setup.h"

#include "base/id.h"
#include "base/text.h"
#include "sandbox/capture.h"

/* Scripts count on it, whatever base they are given. */
#define WORKSPACE "/workspace"

enum {
    LINE_LENGTH_MAX = 4096,
    CLEANUP_PATIENCE_MS = 2000,
};

static const Actor ROOT = {"root", "/"};

typedef struct {
    Progress progress;
    GString *pending;
    Capture last_words;
} Narrator;

static void say_pending(Narrator *narrator, size_t length)
{
    g_autoptr(GString) text = text_repair(narrator->pending->str, length);
    for (char *nul; (nul = memchr(text->str, '\0', text->len));)
        *nul = ' ';
    if (length)
        progress_say(narrator->progress, PROGRESS_OUTPUT, "%s", text->str);
    g_string_erase(narrator->pending, 0, (gssize)length);
}

/* Passes on whole lines, so that no character is split. */
static void narrate(void *context, G_GNUC_UNUSED EventType stream, Reader data)
{
    Narrator *narrator = context;
    GString *pending =
        g_string_append_len(narrator->pending, (const char *)data.data, (gssize)data.left);
    capture_add(&narrator->last_words, data);
    size_t length = pending->len;
    while (length && pending->str[length - 1] != '\n' && pending->str[length - 1] != '\r')
        length--;
    say_pending(narrator, pending->len - length > LINE_LENGTH_MAX ? pending->len : length);
}

static bool judge(const Step *step, const Exit *exit, const Capture *last_words, GError **error)
{
    if (exit->returncode == 0)
        return true;
    g_autofree char *words = capture_last_words(last_words);
    g_autofree char *path = g_build_filename(step->folder, step->script, NULL);
    if (exit->oom_killed)
        return fail(error, ERROR_SETUP, "%s ran out of memory%s", path, words);
    return fail(error, ERROR_SETUP, "%s exited with status %d%s", path, exit->returncode, words);
}

static bool execute(Sandbox *sandbox, const Step *step, const Actor *actor, Progress progress,
                    Wait wait, GError **error)
{
    g_autofree char *script = g_strconcat("./", step->script, NULL);
    g_auto(GStrv) env = NULL;
    environment_add(&env, (char *[]){"DEBIAN_FRONTEND=noninteractive", NULL});
    environment_add(&env, step->env);
    Command command = {.line.argv = (char *[]){script, NULL}, .env = env, .actor = actor};
    g_autoptr(Execution) execution = execution_start(sandbox, &command, wait, error);
    g_autoptr(GString) pending = g_string_new("");
    Narrator narrator = {progress, pending, LAST_WORDS};
    bool ended = execution && execution_finish(execution, (Reader){0}, narrate, &narrator, error);
    say_pending(&narrator, pending->len);
    bool succeeded =
        ended && judge(step, &execution_process(execution)->exit, &narrator.last_words, error);
    capture_clear(&narrator.last_words);
    return succeeded;
}

bool setup_remove_folder(Sandbox *sandbox, const char *folder, Wait wait, GError **error)
{
    g_autoptr(GError) failure = NULL;
    FileRequest removal = {ROOT, folder, .flags = FILE_RECURSIVE};
    return files_change(sandbox, REQUEST_REMOVE, removal, wait, &failure) ||
           error_kind(failure) == ERROR_NO_SUCH_FILE ||
           fail(error, error_kind(failure), "%s", failure->message);
}

bool setup_run_packed(Sandbox *sandbox, const Step *step, ArchiveWriter *packer, const void *source,
                      Progress progress, Wait wait, GError **error)
{
    /* As a working directory, the folder is made for the step's user. */
    g_autofree char *id = id_new();
    g_autofree char *folder = g_strconcat("/.hutch-setup-", id, NULL);
    Actor actor = {step->user ? step->user : ROOT.user, folder};
    FileRequest workspace = {ROOT, WORKSPACE, .flags = FILE_SET_MODE, .mode = 0777};
    if (files_change(sandbox, REQUEST_MKDIR, workspace, wait, error) &&
        files_unpack(sandbox, (FileRequest){actor, "."}, packer, source, wait, error) &&
        execute(sandbox, step, &actor, progress, wait, error))
        return setup_remove_folder(sandbox, folder, wait, error);
    /* The failure may be that the caller has hung up. */
    setup_remove_folder(sandbox, folder, wait_at_most(WAIT_FOREVER, CLEANUP_PATIENCE_MS), NULL);
    return false;
}

static bool pack(const void *step, Sink sink, GError **error)
{
    return step_pack(step, sink, error);
}

bool setup_run(Sandbox *sandbox, const Step *step, Progress progress, Wait wait, GError **error)
{
    return setup_run_packed(sandbox, step, pack, step, progress, wait, error);
}

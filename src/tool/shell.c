#include "base/id.h"
#include "tool/guard.h"
#include "tool/outcome.h"
#include "tool/table.h"
#include "tool/task.h"
#include "tool/turn.h"
#include "wire/fd.h"

enum {
    TIMEOUT_MS = 120 * 1000,
    FIRST_WORDS_MS = 200, /* in which a background command that cannot start has said so */
};

/* See shell.sh. On one line, so that the shell numbers the command's lines from 1. */
#define WRAPPED "eval \"$5\"; eval \"$__hutch_code\"; { __hutch_save; } 2> /dev/null"

typedef struct {
    char *command;
    int64_t timeout;
    bool background;
    char *name;
} Arguments;

/* Empty for a command with no named shell. */
static char *file_of_shell(const Session *session, const char *name)
{
    if (!name || !*name)
        return g_strdup("");
    g_autofree char *digest = digest_of(sandbox_id(session->sandbox), session->id, name, NULL);
    return g_strdup_printf("%s/shells/%.32s", session->scratch, digest);
}

static char **wrap(const Call *call, const Arguments *arguments, char *file, GError **error)
{
    g_autofree char *program = task_read_program("shell.sh", error);
    if (!program)
        return NULL;
    char *shell = sandbox_blueprint(call->sandbox)->shell;
    g_autofree char *tag = task_tag(call, TASK_COMMAND);
    return g_strdupv((char *[]){shell, "-c", WRAPPED, shell, tag, arguments->command, file,
                                arguments->background ? "background" : "", program, NULL});
}

static bool start(Call *call, Command *command, GError **error)
{
    command->background = true;
    command->keeps_stdin = machine_has(sandbox_machine(call->sandbox), FEATURE_STREAMS);
    g_autoptr(Execution) execution = execution_start(call->sandbox, command, call->wait, error);
    if (!execution || !task_await(execution, call->wait, FIRST_WORDS_MS, false, error))
        return false;
    g_autofree char *id = g_strdup_printf("%u", execution_process(execution)->id);
    g_clear_pointer(&execution, execution_free);
    return task_report(call, id, error);
}

static bool complete(Call *call, Command *command, GError **error)
{
    command->timeout = command->timeout ?: TIMEOUT_MS;
    g_auto(Result) result = TOOL_RESULT;
    if (!sandbox_run(call->sandbox, command, NULL, &result, call->wait, error))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    outcome_add_streams(call, text, result.streams);
    outcome_add_exit(call, text, &result.exit);
    outcome_finish(call, text);
    call->is_error = result.exit.returncode != 0;
    return true;
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    Command command = {.line.shell = arguments->command, .timeout = arguments->timeout};
    if (!command_check(&command, error) || !guard_session(call->session, arguments->command, error))
        return false;
    g_autofree char *file = file_of_shell(call->session, arguments->name);
    g_auto(GStrv) argv = NULL;
    if (*file || arguments->background) {
        if (!(argv = wrap(call, arguments, file, error)))
            return false;
        command.line = (CommandLine){.argv = argv};
    }
    auto_fd turn = *file ? turn_take(call, file, 1, error) : -1;
    if (*file && turn < 0)
        return false;
    return (arguments->background ? start : complete)(call, &command, error);
}

const Tool shell_tool = {
    .name = "shell",
    .description =
        "Run a shell command, and get its stdout, stderr and exit code. Each call starts afresh in "
        "the working directory unless you give a `name`. There is no terminal and no input, so "
        "pass flags such as -y. Use `background` for servers and long jobs. Long output is cut, "
        "and the result names a file with the rest.",
    .capability = "shell",
    .flags = TOOL_EXECUTES,
    .parameters =
        (const Field[]){
            FIELD(Arguments, command, read_string, .required = true,
                  .help = "The command, or a script of several lines."),
            FIELD(Arguments, timeout, read_duration,
                  .help = "Seconds until it is killed with all that it started. The default is "
                          "120, and no limit in the background."),
            FIELD(Arguments, background, read_bool,
                  .help = "Leave it running, and return an id with which the process tool can "
                          "read its output, write to it and stop it."),
            FIELD(Arguments, name, read_string,
                  .help = "Any name, such as \"main\". Calls with the same name share a shell: "
                          "its directory and variables carry over. Other tools do not follow "
                          "its `cd`."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

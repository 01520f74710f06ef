#include "sandbox/run.h"
#include "tool/table.h"

enum {
    TIMEOUT_MS = 120 * 1000,
    KEPT_HALF = 512 << 10,
};

typedef struct {
    char *command;
    int64_t timeout;
    bool background;
} Arguments;

static bool start(Call *call, const Command *command, GError **error)
{
    g_autoptr(Execution) execution = execution_start(call->sandbox, command, call->wait, error);
    if (!execution)
        return false;
    const Process *process = execution_process(execution);
    call_say(call, "Started in the background as process %u.", process->id);
    call_set(call, "process", json_integer(process->id));
    call_set(call, "pid", json_integer(process->pid));
    return true;
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    Command command = {.line.shell = arguments->command,
                       .timeout = arguments->timeout ?: (arguments->background ? 0 : TIMEOUT_MS),
                       .background = arguments->background};
    if (command.background)
        return start(call, &command, error);
    g_auto(Result) result = {.streams = {{KEPT_HALF, KEPT_HALF}, {KEPT_HALF, KEPT_HALF}}};
    if (!sandbox_run(call->sandbox, &command, NULL, &result, call->wait, error))
        return false;
    g_autoptr(GString) text = capture_text(&result.streams[0]);
    g_autoptr(GString) errors = capture_text(&result.streams[1]);
    call_set(call, "stdout", json_from_bytes(text->str, text->len));
    call_set(call, "stderr", json_from_bytes(errors->str, errors->len));
    call_set(call, "exit_code", json_integer(result.exit.returncode));
    call_set(call, "timed_out", json_boolean(result.exit.timed_out));
    if (errors->len)
        g_string_append_len(g_string_append(text, "\n[stderr]\n"), errors->str,
                            (gssize)errors->len);
    if ((call->is_error = result.exit.returncode != 0))
        g_string_append_printf(text, "\n[exit code %d]", result.exit.returncode);
    call_add_text(call, text->str, text->len);
    return true;
}

const Tool shell_tool = {
    .name = "shell",
    .description = "Run a shell command in the working directory, and get its output and status.",
    .capability = "shell",
    .flags = TOOL_EXECUTES,
    .parameters =
        (const Field[]){
            FIELD(Arguments, command, read_string, .required = true, .help = "The command."),
            FIELD(Arguments, timeout, read_duration, .help = "Seconds until it is killed."),
            FIELD(Arguments, background, read_bool,
                  .help = "Return at once, and leave it running."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

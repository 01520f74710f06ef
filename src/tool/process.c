/* The companion of shell and python. */

#include <signal.h>

#include "base/text.h"
#include "tool/guard.h"
#include "tool/outcome.h"
#include "tool/table.h"
#include "tool/task.h"

#define KERNEL_ID "python"

enum {
    WAIT_MS = 2000,
    KILL_MS = 5000,
    INPUT_MAX = 64 << 10, /* what a pipe takes, even if the command is not reading */
    SHOWN_CHARACTERS = 200,
};

typedef enum {
    ACTION_LIST,
    ACTION_POLL,
    ACTION_WRITE,
    ACTION_INTERRUPT,
    ACTION_STOP,
} Action;

typedef struct {
    Action action;
    char id[24];
    char *input;
    bool close_input;
    int64_t wait;
} Arguments;

/* An id looks like a number, and models often send it as one. */
static bool read_id(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    size_t size = sizeof((Arguments *)NULL)->id;
    if (json_is_integer(value))
        g_snprintf(member, size, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_string(value))
        g_strlcpy(member, json_string_value(value), size);
    else
        return fail_type("a string", value, error);
    return true;
}

static json_t *id_schema(void)
{
    return json_pack("{s:s}", "type", "string");
}

/* Tells a wait of 0 from none that was given. */
static bool read_wait(const Field *field, json_t *value, void *member, GError **error)
{
    bool read = read_duration(field, value, member, error);
    *(int64_t *)member = MAX(*(int64_t *)member, 1);
    return read;
}

static json_t *wait_schema(void)
{
    return json_pack("{s:s, s:i}", "type", "number", "minimum", 0);
}

static const char *shown_id(const Task *task)
{
    return task->kind == TASK_KERNEL ? KERNEL_ID : task->id;
}

static void add_line(GString *text, const Task *task)
{
    const Process *process = task->process;
    g_autofree char *state = process->ended ? exit_in_words(&process->exit) : g_strdup("running");
    g_autofree char *command =
        text_escape(task->kind == TASK_KERNEL ? "the Python kernel" : task->command, "");
    bool is_long = g_utf8_strlen(command, -1) > SHOWN_CHARACTERS;
    if (is_long)
        *g_utf8_offset_to_pointer(command, SHOWN_CHARACTERS) = '\0';
    g_string_append_printf(text, "%s (%s): %s%s\n", shown_id(task), state, command,
                           is_long ? "..." : "");
}

static void list(Call *call, const GArray *tasks)
{
    g_autoptr(GString) text = g_string_new(tasks->len ? NULL : "Nothing runs in the background.");
    json_t *entries = json_array();
    for (unsigned i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        const Process *process = task->process;
        add_line(text, task);
        json_array_append_new(
            entries, json_pack("{s:s, s:I, s:o, s:b, s:o?}", "id", shown_id(task), "pid",
                               (json_int_t)process->pid, "command", json_from_text(task->command),
                               "running", !process->ended, "exit_code",
                               process->ended ? json_integer(process->exit.returncode) : NULL));
    }
    call_set(call, "processes", entries);
    outcome_finish(call, text);
}

static const Task *find(const GArray *tasks, const char *id, GError **error)
{
    for (unsigned i = tasks->len; i-- > 0;)
        if (g_str_equal(shown_id(&g_array_index(tasks, Task, i)), id))
            return &g_array_index(tasks, Task, i);
    if (!*id)
        return fail_null(error, ERROR_INVALID, "id: every action but \"list\" needs one");
    return fail_null(error, ERROR_NOT_FOUND,
                     "this session has no process \"%s\"; it may have ended long ago, or with a "
                     "stop of the sandbox. The action \"list\" shows those that it has",
                     id);
}

static bool feed(const Call *call, Execution *execution, const Arguments *arguments, GError **error)
{
    const char *input = arguments->input ?: "";
    if (!*input && !arguments->close_input)
        return fail(error, ERROR_INVALID, "\"write\" needs input or close_input");
    if (strlen(input) > INPUT_MAX)
        return fail(error, ERROR_TOO_LARGE, "input: one call takes at most 64 KiB");
    if (execution_process(execution)->ended)
        return fail(error, ERROR_CONFLICT, "the command has ended; \"poll\" gives its last output");
    if (!guard_session(call->session, input, error))
        return false;
    execution_feed(execution, input, strlen(input));
    if (arguments->close_input)
        execution_end_input(execution);
    execution_is_hungry(execution);
    return true;
}

static bool send_signal(const Call *call, const Task *task, int signal, GError **error)
{
    return process_signal(call->sandbox, task->id, signal, call->wait, error);
}

/* The second signal also ends what a command that is over has left behind. */
static bool stop(const Call *call, const Task *task, Execution *execution, int64_t ms,
                 GError **error)
{
    return send_signal(call, task, SIGTERM, error) &&
           task_await(execution, call->wait, ms, false, error) &&
           send_signal(call, task, SIGKILL, error) &&
           task_await(execution, call->wait, KILL_MS, false, error);
}

static bool act(const Call *call, const Task *task, const Arguments *arguments, GError **error)
{
    Action action = arguments->action;
    int64_t ms = arguments->wait ?: WAIT_MS;
    AttachFrom from = action == ACTION_POLL ? ATTACH_UNREAD : ATTACH_NEW;
    g_autoptr(Execution) execution =
        execution_attach_from(call->sandbox, task->id, true, from, call->wait, error);
    if (!execution)
        return false;
    if (action == ACTION_STOP)
        return stop(call, task, execution, ms, error);
    return (action != ACTION_WRITE || feed(call, execution, arguments, error)) &&
           (action != ACTION_INTERRUPT || send_signal(call, task, SIGINT, error)) &&
           task_await(execution, call->wait, ms, true, error);
}

static bool act_on_kernel(Call *call, const Task *task, const Arguments *arguments, GError **error)
{
    bool stops = arguments->action == ACTION_STOP;
    if (!stops && arguments->action != ACTION_INTERRUPT)
        return fail(error, ERROR_INVALID,
                    "the Python kernel takes only \"interrupt\" and \"stop\"");
    if (!(stops ? act(call, task, arguments, error) : send_signal(call, task, SIGINT, error)))
        return false;
    call_say(call, stops ? "The Python kernel was stopped, and its variables are gone."
                         : "Any code that the Python kernel was running is interrupted.");
    call_set(call, "id", json_string(KERNEL_ID));
    call_set(call, "running", json_boolean(!stops));
    return true;
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autoptr(GArray) tasks = tasks_list(call, error);
    if (tasks && arguments->action == ACTION_LIST) {
        list(call, tasks);
        return true;
    }
    const Task *task = tasks ? find(tasks, arguments->id, error) : NULL;
    if (!task)
        return false;
    if (task->kind == TASK_KERNEL)
        return act_on_kernel(call, task, arguments, error);
    if (!act(call, task, arguments, error) || !task_report(call, task->id, error))
        return false;
    /* The end that was asked for is no failure. */
    call->is_error &= arguments->action != ACTION_STOP && arguments->action != ACTION_INTERRUPT;
    return true;
}

const Tool process_tool = {
    .name = "process",
    .description =
        "Manage the commands that shell started in the background. \"list\" shows them. \"poll\" "
        "gives a command's new output, and whether it has ended. \"write\" sends it input, "
        "\"interrupt\" is Ctrl-C, and \"stop\" ends it with all that it started; these poll too. "
        "With the id \"python\", \"interrupt\" stops the python tool's running code and keeps its "
        "variables, and \"stop\" discards them.",
    .capability = "shell",
    .flags = TOOL_EXECUTES,
    .parameters =
        (const Field[]){
            FIELD(Arguments, action, read_choice, .required = true, .help = "What to do.",
                  .choices =
                      (const char *const[]){"list", "poll", "write", "interrupt", "stop", NULL}),
            FIELD(Arguments, id, read_id, .schema = id_schema,
                  .help = "The id that shell gave, or \"python\". Not for \"list\"."),
            FIELD(Arguments, input, read_string,
                  .help = "For \"write\": sent exactly as given, so end a line with a newline."),
            FIELD(Arguments, close_input, read_bool,
                  .help = "For \"write\": end the input afterwards, as Ctrl-D does."),
            FIELD(Arguments, wait, read_wait, .schema = wait_schema,
                  .help = "The most seconds to wait for new output or the end. The default is 2."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

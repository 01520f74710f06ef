#include "tool/task.h"

#include "base/id.h"
#include "base/paths.h"
#include "tool/outcome.h"

enum {
    QUIET_MS = 100,
    TALK_MS = 1000, /* for output that has no pause */
};

char *task_tag(const Call *call, TaskKind kind)
{
    g_autofree char *session = digest_of(call->session->id, NULL);
    return g_strdup_printf("hutch-%s-%.32s", kind == TASK_KERNEL ? "kernel" : "command", session);
}

static void task_clear(void *task)
{
    process_free(((Task *)task)->process);
}

static char **find_tag(char **argv, const char *tag)
{
    while (*argv && !g_str_equal(*argv, tag))
        argv++;
    return *argv ? argv : NULL;
}

GArray *tasks_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) all = process_list(call->sandbox, NULL, call->wait, error);
    if (!all)
        return NULL;
    g_autofree char *command_tag = task_tag(call, TASK_COMMAND);
    g_autofree char *kernel_tag = task_tag(call, TASK_KERNEL);
    GArray *tasks = g_array_new(false, false, sizeof(Task));
    g_array_set_clear_func(tasks, task_clear);
    for (unsigned i = 0; i < all->len; i++) {
        Process *process = all->pdata[i];
        char **tag = find_tag(process->argv, command_tag);
        if (!process->background ||
            (!tag && (process->ended || !find_tag(process->argv, kernel_tag))))
            continue;
        Task task = {tag ? TASK_COMMAND : TASK_KERNEL, .command = tag && tag[1] ? tag[1] : "",
                     .process = g_steal_pointer(&all->pdata[i])};
        g_snprintf(task.id, sizeof task.id, "%u", process->id);
        g_array_append_val(tasks, task);
    }
    return tasks;
}

const Task *tasks_kernel(const GArray *tasks)
{
    for (unsigned i = tasks->len; i-- > 0;)
        if (g_array_index(tasks, Task, i).kind == TASK_KERNEL)
            return &g_array_index(tasks, Task, i);
    return NULL;
}

char *task_read_program(const char *name, GError **error)
{
    g_autofree char *folder = path_of_data("tools");
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, error);
    return text;
}

bool task_next_event(Execution *execution, Wait wait, Event *event, GError **error)
{
    *event = (Event){EVENT_NONE};
    execution_is_hungry(execution);
    /* A command that never pauses must not outrun the deadline. */
    for (bool in_time = wait_sleep(wait, 0); in_time;) {
        execution_is_hungry(execution);
        if (!execution_next(execution, event, error))
            return false;
        if (event->type != EVENT_NONE)
            break;
        struct pollfd interest = execution_interest(execution, true);
        in_time = wait_for(wait, interest.fd, interest.events);
    }
    return true;
}

bool task_await(Execution *execution, Wait wait, int64_t ms, bool until_quiet, GError **error)
{
    Wait whole = wait_at_most(wait, ms);
    Wait next = whole;
    for (Event event; !execution_process(execution)->ended;) {
        if (!task_next_event(execution, next, &event, error))
            return false;
        if (event.type == EVENT_NONE)
            break;
        if (until_quiet && execution_is_hungry(execution)) {
            whole = wait_at_most(whole, TALK_MS);
            next = wait_at_most(whole, QUIET_MS);
        }
    }
    return wait_sleep(wait, 0) || fail_errno(error, "the command was not waited for");
}

static void keep(void *streams, EventType stream, Reader data)
{
    capture_add((Capture *)streams + (stream == EVENT_STDERR), data);
}

bool task_report(Call *call, const char *id, GError **error)
{
    g_auto(Result) result = TOOL_RESULT;
    g_autoptr(Execution) unread =
        execution_attach_from(call->sandbox, id, false, ATTACH_UNREAD, call->wait, error);
    if (!unread || !execution_finish(unread, (Reader){0}, keep, result.streams, error))
        return false;
    const Process *process = execution_process(unread);
    g_autoptr(GString) text = g_string_new(NULL);
    call_set(call, "id", json_string(id));
    call_set(call, "pid", json_integer(process->pid));
    call_set(call, "running", json_boolean(!process->ended));
    outcome_add_streams(call, text, result.streams);
    if (process->ended)
        outcome_add_exit(call, text, &process->exit);
    else
        outcome_note(text, "running in the background with id %s; see the process tool", id);
    call->is_error = process->ended && process->exit.returncode != 0;
    outcome_finish(call, text);
    return true;
}

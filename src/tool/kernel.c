#include "tool/kernel.h"

#include <signal.h>

#include "tool/reply.h"
#include "tool/task.h"
#include "tool/turn.h"
#include "wire/fd.h"

enum {
    START_MS = 30000,
    YIELD_MS = 1000, /* after each interrupt */
    INTERRUPTS = 3,
    ANSWER_MS = 10000, /* of the guest */
    EXIT_NOT_FOUND = 127,
};

/* One cell's time with a kernel. */
typedef struct {
    const Call *call;
    const char *code;
    int64_t timeout;
    Execution *kernel;
    Reply reply;
} Visit;

Cell cell_new(void)
{
    return (Cell){TOOL_RESULT, TOOL_CAPTURE, TOOL_CAPTURE,
                  g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
}

void cell_clear(Cell *cell)
{
    result_clear(&cell->result);
    capture_clear(&cell->value);
    capture_clear(&cell->traceback);
    g_ptr_array_unref(cell->images);
}

/* Not cut short by a hang-up: a cell that has been sent must be seen to its end. */
static Wait regardless(int64_t ms)
{
    return wait_at_most(WAIT_FOREVER, ms);
}

static bool has_died(const Visit *visit)
{
    return execution_process(visit->kernel)->ended;
}

static bool is_before(const Visit *visit, ReplyStage stage)
{
    return reply_stage(&visit->reply) < stage && !has_died(visit);
}

/* Reads until the reply gets to `stage`, the kernel dies, or the wait is over. */
static bool await(Visit *visit, ReplyStage stage, Wait wait, GError **error)
{
    for (Event event; is_before(visit, stage);) {
        if (!task_next_event(visit->kernel, wait, &event, error))
            return false;
        if (event.type == EVENT_NONE)
            break;
        if (event.type < EVENT_EXIT)
            reply_add(&visit->reply, event.type, event.data);
    }
    return true;
}

static bool insist(Visit *visit, ReplyStage stage, int signal, int64_t ms, GError **error)
{
    g_autofree char *id = g_strdup_printf("%u", execution_process(visit->kernel)->id);
    return !is_before(visit, stage) ||
           (process_signal(visit->call->sandbox, id, signal, regardless(ANSWER_MS), error) &&
            await(visit, stage, regardless(ms), error));
}

static bool kill_unless(Visit *visit, ReplyStage stage, GError **error)
{
    return !is_before(visit, stage) || (insist(visit, REPLY_NEVER, SIGKILL, ANSWER_MS, error) &&
                                        (has_died(visit) || fail_protocol(error)));
}

static bool begin(Visit *visit, GError **error)
{
    json_auto_t *request = json_pack("{s:s, s:s}", "mark", visit->reply.mark, "code", visit->code);
    g_autofree char *text = json_text(request);
    g_autofree char *line = g_strconcat("\n", text, "\n", NULL);
    execution_feed(visit->kernel, line, strlen(line));
    /* A kernel that is busy on our turn has a cell from a hutchd that is no more. */
    bool fresh = visit->reply.cell->fresh;
    return await(visit, REPLY_BEGUN, regardless(fresh ? START_MS : YIELD_MS), error) &&
           (fresh || insist(visit, REPLY_BEGUN, SIGINT, START_MS, error)) &&
           kill_unless(visit, REPLY_BEGUN, error);
}

static bool finish(Visit *visit, GError **error)
{
    Cell *cell = visit->reply.cell;
    if (!await(visit, REPLY_ENDED, wait_at_most(visit->call->wait, visit->timeout), error))
        return false;
    cell->timed_out = is_before(visit, REPLY_ENDED);
    for (int i = 0; i < INTERRUPTS; i++)
        if (!insist(visit, REPLY_ENDED, SIGINT, YIELD_MS, error))
            return false;
    if (!kill_unless(visit, REPLY_ENDED, error))
        return false;
    reply_flush(&visit->reply);
    cell->died = has_died(visit);
    cell->result.exit = execution_process(visit->kernel)->exit;
    return wait_sleep(visit->call->wait, 0) || fail_errno(error, "the code was interrupted");
}

static bool has_begun(const Visit *visit)
{
    return reply_stage(&visit->reply) >= REPLY_BEGUN;
}

/* Takes over `kernel`, which is NULL if it could not be had. */
static bool try_kernel(Visit *visit, Execution *kernel, GError **error)
{
    Cell *cell = visit->reply.cell;
    reply_clear(&visit->reply);
    visit->reply = reply_new(cell);
    execution_free(visit->kernel);
    return (visit->kernel = kernel) && begin(visit, error);
}

static bool try_running(Visit *visit, GError **error)
{
    const Call *call = visit->call;
    g_autoptr(GArray) tasks = tasks_list(call, error);
    const Task *task = tasks ? tasks_kernel(tasks) : NULL;
    if (!task)
        return tasks != NULL;
    return try_kernel(
        visit, execution_attach_from(call->sandbox, task->id, true, ATTACH_NEW, call->wait, error),
        error);
}

static bool fail_to_start(Visit *visit, const char *python, GError **error)
{
    const Exit *exit = &execution_process(visit->kernel)->exit;
    if (exit->returncode == EXIT_NOT_FOUND && visit->call->session->provider->is_host)
        return fail(error, ERROR_UNSUPPORTED,
                    "this machine has no \"%s\"; set computer_use.python to a Python 3.8 or later",
                    python);
    if (exit->returncode == EXIT_NOT_FOUND)
        return fail(error, ERROR_UNSUPPORTED,
                    "this sandbox has no Python: neither python3 nor python is on its PATH; "
                    "install one, or use the shell tool");
    reply_flush(&visit->reply);
    g_autofree char *how = exit_in_words(exit);
    g_autofree char *words = capture_last_words(&visit->reply.early);
    return fail(error, ERROR_GUEST,
                "the kernel, which needs Python 3.8 or later, did not start with %s (%s)%s", python,
                how, words);
}

static bool start_kernel(Visit *visit, const char *tag, GError **error)
{
    const Call *call = visit->call;
    const Session *session = call->session;
    g_autofree char *program = task_read_program("kernel.py", error);
    g_autofree char *path = g_build_filename(session->scratch, "kernel.py", NULL);
    if (!program || !files_write(call->sandbox, (FileRequest){.path = path}, program,
                                 strlen(program), call->wait, error))
        return false;
    visit->reply.cell->fresh = true;
    char **python = session->provider->is_host
                        ? (char *[]){session->config->computer_use.python, NULL}
                        : (char *[]){"python3", "python", NULL};
    for (;; python++) {
        Command command = {.line.argv = (char *[]){*python, "-u", path, (char *)tag, NULL},
                           .keeps_stdin = true,
                           .background = true};
        if (!try_kernel(visit, execution_start(call->sandbox, &command, call->wait, error), error))
            return false;
        if (has_begun(visit))
            return true;
        if (!python[1] || execution_process(visit->kernel)->exit.returncode != EXIT_NOT_FOUND)
            return fail_to_start(visit, *python, error);
    }
}

bool kernel_run(const Call *call, const char *code, int64_t timeout, Cell *cell, GError **error)
{
    g_autofree char *tag = task_tag(call, TASK_KERNEL);
    g_autofree char *subject = g_strconcat(sandbox_id(call->sandbox), tag, NULL);
    auto_fd turn = turn_take(call, subject, 1, error);
    Visit visit = {call, code, timeout, .reply.cell = cell};
    bool done = turn >= 0 && try_running(&visit, error) &&
                (has_begun(&visit) || start_kernel(&visit, tag, error)) && finish(&visit, error);
    execution_free(visit.kernel);
    reply_clear(&visit.reply);
    return done;
}

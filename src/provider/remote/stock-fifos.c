/* Commands on xbot's runner, where that has a POSIX shell. None of its three ways will do alone: a
 * task can be killed with its children, but its output is text that piles up in the runner; a
 * stream pushes exact bytes, but has no stderr, and may drop or reorder its input; "exec" takes
 * input in order, and is silent until its end.
 *
 * So a task runs the command with its stdio on FIFOs. A stream reads each output, which the task
 * ends with a mark and the exit status. Each piece of input is an "exec", while a third stream
 * keeps that FIFO from ending. */

#include <signal.h>

#include "base/id.h"
#include "base/lock.h"
#include "provider/remote/stock.h"

/* Each has the folder in $d, and the mark in $m. */
#define MAKE_FOLDER "mkdir -m 700 \"$d\" && mkfifo \"$d/0\" \"$d/1\" \"$d/2\""
#define REMOVE_FOLDER "rm -rf \"$d\""
#define READ_STDOUT "exec cat \"$d/1\""
#define READ_STDERR "exec cat \"$d/2\""
#define HOLD_INPUT "exec 3>\"$d/0\" && echo && read -r end"
#define OPEN_INPUT "exec <\"$d/0\"; "
#define OPEN_OUTPUT "exec >\"$d/1\" 2>\"$d/2\"; cd -- \"$0\" && "
#define RUN "\"$@\"; s=$?; " REMOVE_FOLDER "; printf \"$m%03d\" $s; printf \"$m%03d\" $s >&2"
/* With a reader of its own for a moment, the open cannot block. */
#define FEED                                                                                       \
    "test -p \"$d/0\" || exit 0; exec 3<>\"$d/0\" >\"$d/0\" 3<&-; base64 -d; test $? != 127"

enum {
    STATUS_SIZE = 3,
    SECONDS_MAX = 3600,
};

typedef struct {
    Pipe *pipe;
    Buffer held; /* what may be the start of the mark */
    bool is_over;
} Outlet;

typedef struct {
    Peer *peer;
    char *id;
    char *mark;
    Outlet outlets[2];
    Pipe *holder; /* NULL unless stdin stays open */
    int returncode;
} Task;

static char *compose(const Task *task, const char *script)
{
    return g_strdup_printf("d=${TMPDIR:-/tmp}/hutch-%s m='\\377%s'; %s", task->id, task->id,
                           script);
}

static bool run_script(const Task *task, const char *script, Reader input, Wait wait,
                       GError **error)
{
    g_autofree char *text = compose(task, script);
    json_t *body = json_pack("{s:s, s:b, s:i, s:o}", "command", text, "shell", true, "timeout",
                             SECONDS_MAX, "stdin", json_from_data(input.data, input.left));
    json_auto_t *result = link_call(task->peer->link, "exec", body, wait, error);
    return result && (stock_returncode(result) == 0 ||
                      fail(error, ERROR_GUEST, "runner %s cannot set a command's stdio up: %.500s",
                           task->peer->name, json_get_string(result, "stderr") ?: ""));
}

static Pipe *start_script(const Task *task, const char *script, Wait wait, GError **error)
{
    g_autofree char *text = compose(task, script);
    json_t *command = json_pack("{s:[s, s, s]}", "args", "/bin/sh", "-c", text);
    Pipe *pipe = pipe_start(task->peer, false, command, wait, error);
    HOLD(&task->peer->mutex);
    if (pipe)
        pipe->source = task->id;
    return pipe;
}

static void release(void *pointer)
{
    Task *task = pointer;
    for (int i = 0; i < 2; i++) {
        pipe_free(task->outlets[i].pipe);
        buffer_clear(&task->outlets[i].held);
    }
    pipe_free(task->holder);
    peer_unref(task->peer);
    g_free(task->mark);
    g_free(task->id);
    g_free(task);
}

static void end_input(const Task *task, Wait wait)
{
    if (task->holder)
        pipe_feed(task->holder, (Reader){0}, wait, NULL);
}

static bool kill_task(void *pointer, Wait wait, GError **error)
{
    const Task *task = pointer;
    bool killed =
        stock_do(task->peer, "bg_kill", json_pack("{s:s}", "task_id", task->id), wait, error);
    run_script(task, REMOVE_FOLDER, (Reader){0}, wait, NULL);
    end_input(task, wait);
    for (int i = 0; i < 2; i++)
        if (task->outlets[i].pipe)
            pipe_feed(task->outlets[i].pipe, (Reader){0}, wait, NULL);
    return killed;
}

/* Input that came before the FIFO had both its ends would be lost. */
static bool await_holder(const Task *task, Wait wait, GError **error)
{
    auto_buffer said = {0};
    for (bool ended = false; !said.length && !ended;) {
        pipes_await(task->peer, task->holder, NULL);
        if (!pipe_take(task->holder, &said, &ended, error))
            return false;
        if (!said.length && !wait_sleep(wait, 0))
            return fail_errno(error, "the command did not start on runner %s", task->peer->name);
    }
    return true;
}

static bool start_command(const Task *task, const ProxyCommand *command, Wait wait, GError **error)
{
    Reader input = command->input;
    g_autofree char *script = compose(task, task->holder ? OPEN_INPUT OPEN_OUTPUT RUN
                                            : input.left ? OPEN_OUTPUT "base64 -d | " RUN
                                                         : OPEN_OUTPUT RUN);
    json_t *body = stock_command(task->peer, command, script);
    json_object_update_new(body, json_pack("{s:s, s:o}", "task_id", task->id, "stdin",
                                           json_from_data(input.data, input.left)));
    return stock_do(task->peer, "bg_exec", body, wait, error) &&
           (!task->holder || await_holder(task, wait, error));
}

static void *start(void *backend, const ProxyCommand *command, bool keeps_stdin, Wait wait,
                   GError **error)
{
    Peer *peer = stock_reach(backend, error);
    if (!peer)
        return NULL;
    Task *task = g_memdup2(&(Task){peer, id_new(), .returncode = -SIGKILL}, sizeof *task);
    task->mark = g_strconcat("\377", task->id, NULL);
    if (run_script(task, MAKE_FOLDER, (Reader){0}, wait, error) &&
        (task->outlets[0].pipe = start_script(task, READ_STDOUT, wait, error)) &&
        (task->outlets[1].pipe = start_script(task, READ_STDERR, wait, error)) &&
        (!keeps_stdin || (task->holder = start_script(task, HOLD_INPUT, wait, error))) &&
        start_command(task, command, wait, error))
        return task;
    kill_task(task, wait, NULL);
    release(task);
    return NULL;
}

static void *start_background(void *backend, const ProxyCommand *command, Wait wait, GError **error)
{
    return start(backend, command, false, wait, error);
}

static void *start_stdio(void *backend, const ProxyCommand *command, Wait wait, GError **error)
{
    return start(backend, command, true, wait, error);
}

/* Where the mark begins, or as much of it as there is room for; else the end. */
static size_t find_mark(const Buffer *bytes, const char *mark)
{
    size_t size = strlen(mark);
    size_t at = 0;
    while (at < bytes->length &&
           (bytes->data[at] != (uint8_t)*mark ||
            memcmp(bytes->data + at, mark, MIN(size, bytes->length - at)) != 0))
        at++;
    return at;
}

/* A stream that ends with no mark was killed. */
static bool take_output(Task *task, Outlet *outlet, Buffer *output, GError **error)
{
    Buffer *held = &outlet->held;
    if (outlet->is_over)
        return true;
    if (!pipe_take(outlet->pipe, held, &outlet->is_over, error))
        return false;
    size_t at = find_mark(held, task->mark);
    buffer_put(output, held->data, at);
    buffer_consume(held, at);
    if (held->length >= strlen(task->mark) + STATUS_SIZE) {
        g_autofree char *status = g_strndup((char *)held->data + strlen(task->mark), STATUS_SIZE);
        task->returncode = (uint8_t)g_ascii_strtoull(status, NULL, 10);
        outlet->is_over = true;
    }
    return true;
}

static bool poll_task(void *pointer, ProxyNews *news, Wait wait, GError **error)
{
    Task *task = pointer;
    Outlet *out = &task->outlets[0];
    Outlet *err = &task->outlets[1];
    pipes_await(task->peer, out->is_over ? NULL : out->pipe, err->is_over ? NULL : err->pipe);
    if (!take_output(task, out, &news->output[0], error) ||
        !take_output(task, err, &news->output[1], error))
        return false;
    news->ended = out->is_over && err->is_over;
    news->returncode = task->returncode;
    if (news->ended)
        end_input(task, wait);
    return true;
}

static bool feed(void *task, Reader data, Wait wait, GError **error)
{
    if (!data.left)
        end_input(task, wait);
    return !data.left || run_script(task, FEED, data, wait, error);
}

const ProxyTasks fifos_background = {start_background, poll_task, kill_task, .release = release};
const ProxyTasks fifos_stdio = {start_stdio, poll_task, kill_task, feed, .release = release};

#include "http/progress.h"

#include <sys/socket.h>

#include "wire/fd.h"

/* The server pulls a body and the work pushes it, so a socket pair stands between them. The
 * server's hang-up on it cancels the work. */
typedef struct {
    LongWork *work;
    void *subject;
    GDestroyNotify release;
    Wait client;
    int reading, writing;
    GThread *thread;
} Task;

static void send_line(const Task *task, json_t *object)
{
    g_autofree char *text = json_text(object);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    json_decref(object);
    fd_write(task->writing, line, strlen(line), WAIT_FOREVER);
}

static void emit(void *task, ProgressKind kind, const char *text)
{
    static const char *const types[] = {
        [PROGRESS_STEP] = "step", [PROGRESS_STATUS] = "status", [PROGRESS_OUTPUT] = "output"};
    send_line(task, json_pack("{s:s, s:o}", "type", types[kind], "text", json_from_text(text)));
}

static void *perform(void *pointer)
{
    Task *task = pointer;
    g_autoptr(GError) error = NULL;
    json_t *result = task->work(task->subject, (Progress){emit, task},
                                (Wait){NO_DEADLINE, task->writing}, &error);
    send_line(task,
              result ? json_pack("{s:s, s:o}", "type", "done", "result", result)
                     : json_pack("{s:s, s:o}", "type", "error", "error", json_from_error(error)));
    fd_close(&task->writing);
    return NULL;
}

static ssize_t read_lines(void *pointer, void *data, size_t size)
{
    const Task *task = pointer;
    return fd_read(task->reading, data, size, task->client);
}

static void task_free(void *pointer)
{
    Task *task = pointer;
    fd_close(&task->reading);
    if (task->thread)
        g_thread_join(task->thread);
    fd_close(&task->writing);
    task->release(task->subject);
    g_free(task);
}

bool respond_progress(Request *request, LongWork *work, void *subject, GDestroyNotify release,
                      GError **error)
{
    int ends[2] = {-1, -1};
    bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 ||
                  fail_errno(error, "cannot make a socket pair");
    Task *task = g_new(Task, 1);
    *task = (Task){work, subject, release, request_wait(request), ends[0], ends[1]};
    if (paired && (task->thread = g_thread_try_new("work", perform, task, error)))
        return respond_stream(request, "application/x-ndjson",
                              (BodySource){read_lines, task_free, task});
    task_free(task);
    return false;
}

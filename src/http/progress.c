#include "http/progress.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "wire/fd.h"

enum {
    STALL_MS = 2000,
    UNSENT_MAX = 16 << 20,
};

/* The server pulls a body and the work pushes it, so a socket pair stands between them. The
 * server's hang-up on it cancels the work. */
typedef struct {
    LongWork *work;
    void *subject;
    GDestroyNotify release;
    Wait client;
    int reading, writing;
    GThread *thread;
    GString *unsent;
    bool is_stalled; /* the client has stopped reading */
} Task;

static void add_line(const Task *task, json_t *object)
{
    g_autofree char *text = json_text(object);
    g_string_append_printf(task->unsent, "%s\n", text);
    json_decref(object);
}

/* The work keeps pace with a client that reads. It leaves behind one that has stopped, since other
 * callers may be waiting for the same build. */
static void send_lines(Task *task)
{
    while (task->unsent->len) {
        ssize_t put = send(task->writing, task->unsent->str, task->unsent->len, MSG_NOSIGNAL);
        task->is_stalled =
            put < 0 && (errno != EAGAIN || task->is_stalled ||
                        !wait_for(wait_at_most(WAIT_FOREVER, STALL_MS), task->writing, POLLOUT));
        if (task->is_stalled)
            return;
        g_string_erase(task->unsent, 0, MAX(put, 0));
    }
}

static void emit(void *pointer, ProgressKind kind, const char *text)
{
    static const char *const types[] = {
        [PROGRESS_STEP] = "step", [PROGRESS_STATUS] = "status", [PROGRESS_OUTPUT] = "output"};
    Task *task = pointer;
    if (task->unsent->len < UNSENT_MAX)
        add_line(task, json_pack("{s:s, s:o}", "type", types[kind], "text", json_from_text(text)));
    send_lines(task);
}

static void *perform(void *pointer)
{
    Task *task = pointer;
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) unsent = task->unsent = g_string_new(NULL);
    json_t *result = task->work(task->subject, (Progress){emit, task},
                                (Wait){NO_DEADLINE, task->writing}, &error);
    add_line(task, result
                       ? json_pack("{s:s, s:o}", "type", "done", "result", result)
                       : json_pack("{s:s, s:o}", "type", "error", "error", json_from_error(error)));
    fd_write(task->writing, unsent->str, unsent->len, WAIT_FOREVER);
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

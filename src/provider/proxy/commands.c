/* The requests about commands. */

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <termios.h>

#include "provider/proxy/internal.h"
#include "wire/fd.h"

enum {
    /* Most callers send all of stdin at once, or nothing ever. This tells them from the rest. */
    INPUT_PAUSE_MS = 100
};

static void put_report(Visit *visit, MessageType type, const Job *job)
{
    HOLD(&visit->proxy->mutex);
    record_put(&visit->reply, type, process_report_members, &job->report);
}

static bool has_ended(const Job *job)
{
    HOLD(&job->proxy->mutex);
    return job->report.flags & PROCESS_ENDED;
}

/* A command that would go on with a gap in its input is killed. */
static void feed(const Visit *visit, Job *job, Reader data)
{
    static const uint8_t eof[] = {CEOF};
    g_autoptr(GError) error = NULL;
    if (!job->task || !job->tasks->feed || has_ended(job))
        return;
    if (!data.left && (job->request.flags & EXEC_PTY))
        data = (Reader){eof, sizeof eof};
    if (job->tasks->feed(job->task, data, visit->wait, &error) ||
        error_kind(error) == ERROR_CANCELLED)
        return;
    HOLD(&job->proxy->mutex);
    job_kill(job, SIGKILL);
}

static void join(Job *job, Follower *follower)
{
    HOLD(&job->proxy->mutex);
    follower->position = job->first;
    g_ptr_array_add(job->followers, follower);
}

static void leave(Job *job, Follower *follower)
{
    HOLD(&job->proxy->mutex);
    g_ptr_array_remove(job->followers, follower);
    if (!(job->request.flags & EXEC_BACKGROUND))
        job_kill(job, SIGKILL);
    g_cond_broadcast(&job->proxy->changed);
}

/* Moves some output into the reply. Returns whether the last of it is there. */
static bool take_output(Visit *visit, Job *job, Follower *follower)
{
    HOLD(&job->proxy->mutex);
    size_t offset = follower->position - job->first;
    size_t size = MIN(job->frames.length - offset, CHUNK_SIZE);
    bool is_all = offset + size == job->frames.length;
    if (size) {
        buffer_put(&visit->reply, job->frames.data + offset, size);
        follower->position += size;
        job_trim(job);
        g_cond_broadcast(&job->proxy->changed);
    }
    return is_all && (job->report.flags & PROCESS_ENDED);
}

/* Until the command ends or the caller hangs up. */
static void follow(Visit *visit, Job *job, Follower *follower)
{
    for (;;) {
        bool is_last = take_output(visit, job, follower);
        bool was_busy = visit->reply.length > 0;
        Frame frame;
        if (!visit_flush(visit, NULL) || is_last)
            return;
        if (channel_try_receive(&visit->channel, &frame)) {
            if (frame.type == MESSAGE_END || frame.payload.left)
                feed(visit, job, frame.payload);
        } else if (errno != EAGAIN) {
            return;
        } else if (!was_busy) {
            poll((struct pollfd[]){{visit->channel.fd, POLLIN}, {follower->bell, POLLIN}}, 2, -1);
            eventfd_read(follower->bell, &(eventfd_t){0});
        }
    }
}

/* Reads stdin ahead, and sets `*ended` if that was all. Where there are no streams, input that has
 * begun is waited for. */
static bool gather_input(Visit *visit, Job *job, bool *ended, GError **error)
{
    bool has_streams = visit->proxy->operations->stdio != NULL;
    bool received = true;
    Frame frame = {0};
    int64_t deadline = now_ms() + INPUT_PAUSE_MS;
    while (received && frame.type != MESSAGE_END && job->input.length <= PROXY_INPUT_MAX) {
        bool is_patient = !has_streams && job->input.length;
        visit->channel.wait.deadline = is_patient ? NO_DEADLINE : deadline;
        if ((received = channel_receive(&visit->channel, &frame)))
            buffer_put(&job->input, frame.payload.data, frame.payload.left);
    }
    visit->channel.wait = WAIT_FOREVER;
    *ended = frame.type == MESSAGE_END;
    if (!received && errno != ETIMEDOUT)
        return fail_errno(error, "cannot read the command's input");
    return has_streams || job->input.length <= PROXY_INPUT_MAX ||
           proxy_fail_unsupported(visit->proxy, "take more than 16 MiB on stdin", error);
}

static const ProxyTasks *choose_tasks(const Job *job, bool input_ended)
{
    const ProxyOperations *operations = job->proxy->operations;
    uint32_t flags = job->request.flags;
    if (flags & EXEC_PTY)
        return operations->terminal;
    if ((flags & EXEC_STDIN) && operations->stdio && !input_ended)
        return operations->stdio;
    return (flags & EXEC_BACKGROUND) || !operations->run ? operations->background : NULL;
}

static bool check_request(const Job *job, GError **error)
{
    const Proxy *proxy = job->proxy;
    uint32_t flags = job->request.flags;
    if ((flags & EXEC_PTY) && !proxy->operations->terminal)
        return proxy_fail_unsupported(proxy, "run a command on a terminal", error);
    if ((flags & EXEC_STDIN) && (flags & EXEC_BACKGROUND) && !(flags & EXEC_PTY) &&
        !proxy->operations->stdio)
        return proxy_fail_unsupported(proxy, "keep the stdin of a background command open", error);
    return !(flags & (EXEC_RESTART_ON_FAILURE | EXEC_RESTART_ON_SUCCESS)) ||
           proxy_fail_unsupported(proxy, "restart a service", error);
}

static bool begin(Visit *visit, Job *job, GError **error)
{
    /* A caller sends input only once it has been told of the start. */
    bool gathers = (job->request.flags & (EXEC_STDIN | EXEC_PTY | EXEC_BACKGROUND)) == EXEC_STDIN;
    bool input_ended = false;
    put_report(visit, MESSAGE_STARTED, job);
    if (!check_request(job, error) ||
        (gathers && !(visit_flush(visit, error) && gather_input(visit, job, &input_ended, error))))
        return false;
    const ProxyTasks *tasks = choose_tasks(job, input_ended);
    auto_buffer early = {0};
    if (tasks && tasks->feed) {
        early = job->input;
        job->input = (Buffer){0};
    }
    if (!job_launch(job, tasks, error))
        return false;
    for (size_t done = 0; done < early.length; done += CHUNK_SIZE)
        feed(visit, job, (Reader){early.data + done, MIN(early.length - done, CHUNK_SIZE)});
    if (input_ended)
        feed(visit, job, (Reader){0});
    return true;
}

bool proxy_answer_exec(Visit *visit, G_GNUC_UNUSED MessageType type, Reader request, GError **error)
{
    auto_fd bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0)
        return fail_errno(error, "cannot start the command");
    g_autoptr(Job) job = job_new(visit->proxy, request, error);
    if (!job)
        return false;
    Follower follower = {.bell = bell};
    join(job, &follower);
    bool begun = begin(visit, job, error);
    if (begun)
        follow(visit, job, &follower);
    else
        job_abandon(job);
    leave(job, &follower);
    return begun;
}

static Job *find(Proxy *proxy, const char *name, GError **error)
{
    HOLD(&proxy->mutex);
    for (unsigned i = 0; *name && i < proxy->jobs->len; i++) {
        Job *job = proxy->jobs->pdata[i];
        g_autofree char *id = g_strdup_printf("%u", job->report.id);
        if (g_str_equal(name, id) || g_str_equal(name, job->report.service))
            return job_ref(job);
    }
    return fail_null(error, ERROR_NOT_FOUND, "the sandbox has no command or service \"%s\"", name);
}

static bool attach(Visit *visit, Job *job, const ProcessRequest *request, GError **error)
{
    if (!(job->request.flags & EXEC_BACKGROUND))
        return fail(error, ERROR_CONFLICT, "command %s was not started in the background",
                    request->process);
    put_report(visit, MESSAGE_STARTED, job);
    if (!request->first) {
        HOLD(&visit->proxy->mutex);
        buffer_put(&visit->reply, job->frames.data, job->frames.length);
        frame_put(&visit->reply, MESSAGE_END, NULL, 0);
        return true;
    }
    auto_fd bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0)
        return fail_errno(error, "cannot follow the command");
    Follower follower = {.bell = bell};
    join(job, &follower);
    follow(visit, job, &follower);
    leave(job, &follower);
    return true;
}

/* Those that ask a command to end kill it. */
static bool send_signal(Visit *visit, Job *job, const ProcessRequest *request, GError **error)
{
    int number = (int)request->first;
    if (number != SIGKILL && number != SIGTERM && number != SIGINT && number != SIGHUP &&
        number != SIGQUIT)
        return proxy_fail_unsupported(visit->proxy, "send a signal other than to end a command",
                                      error);
    HOLD(&visit->proxy->mutex);
    job_kill(job, number);
    frame_put(&visit->reply, MESSAGE_OK, NULL, 0);
    return true;
}

static bool resize(Visit *visit, Job *job, const ProcessRequest *request, GError **error)
{
    if (!(job->request.flags & EXEC_PTY))
        return fail(error, ERROR_INVALID, "command %s has no terminal", request->process);
    g_mutex_lock(&visit->proxy->mutex);
    void *task = job->task;
    g_mutex_unlock(&visit->proxy->mutex);
    if (!task || !job->tasks->resize)
        return proxy_fail_unsupported(visit->proxy, "resize this terminal", error);
    frame_put(&visit->reply, MESSAGE_OK, NULL, 0);
    return job->tasks->resize(task, request->first, request->second,
                              wait_at_most(visit->wait, PATIENCE_MS), error);
}

/* With no `job`, all. */
static bool list(Visit *visit, Job *job, G_GNUC_UNUSED const ProcessRequest *request,
                 G_GNUC_UNUSED GError **error)
{
    const GPtrArray *jobs = visit->proxy->jobs;
    HOLD(&visit->proxy->mutex);
    for (unsigned i = 0; i < jobs->len; i++)
        if (!job || jobs->pdata[i] == job)
            record_put(&visit->reply, MESSAGE_PROCESS, process_report_members,
                       &((const Job *)jobs->pdata[i])->report);
    frame_put(&visit->reply, MESSAGE_END, NULL, 0);
    return true;
}

bool proxy_answer_about_process(Visit *visit, MessageType type, Reader payload, GError **error)
{
    static bool (*const answers[])(Visit *, Job *, const ProcessRequest *, GError **) = {
        [REQUEST_ATTACH] = attach,
        [REQUEST_SIGNAL] = send_signal,
        [REQUEST_RESIZE] = resize,
        [REQUEST_PROCESSES] = list,
    };
    ProcessRequest request;
    if (type >= COUNT(answers) || !answers[type])
        return proxy_fail_unsupported(visit->proxy,
                                      type == REQUEST_FREEZE ? "pause" : "forward a port", error);
    if (!record_get(payload, process_request_members, &request))
        return fail_errno(error, "cannot read the request");
    bool is_about_all = type == REQUEST_PROCESSES && !*request.process;
    g_autoptr(Job) job = is_about_all ? NULL : find(visit->proxy, request.process, error);
    return (job || is_about_all) && answers[type](visit, job, &request, error);
}

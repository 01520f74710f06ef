/* A command's life: its thread drives the backend, and keeps the output for those who follow it. */

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "provider/proxy/internal.h"
#include "wire/fd.h"

enum {
    BACKLOG_MAX = 1 << 20, /* that a follower may lag by before the backend is asked no more */
    KEPT_OUTPUT = 1 << 20,
    KEPT_JOBS = 32, /* that have ended */
    RUNNING_MAX = 1024,
    ARGUMENT_REPORT_MAX = 1024,
    ARGUMENTS_REPORTED = 16,
    DYING_MS = 2000,
    GRACE_MS = 5000, /* for a `run` that does not keep its timeout */
    LAG_RETRY_MS = 100,
};

Job *job_ref(Job *job)
{
    return g_atomic_rc_box_acquire(job);
}

static void job_clear(void *pointer)
{
    Job *job = pointer;
    if (job->task)
        job->tasks->release(job->task);
    g_strfreev(job->report.argv);
    free(job->request.argv);
    free(job->request.env);
    g_free(job->cwd);
    buffer_clear(&job->request_bytes);
    buffer_clear(&job->input);
    buffer_clear(&job->frames);
    fd_close(&job->cancel[0]);
    fd_close(&job->cancel[1]);
    g_ptr_array_unref(job->followers);
}

void job_unref(Job *job)
{
    if (job)
        g_atomic_rc_box_release_full(job, job_clear);
}

static char **abridge(char *const *argv)
{
    char **list = g_new0(char *, ARGUMENTS_REPORTED + 1);
    for (size_t i = 0; i < ARGUMENTS_REPORTED && argv[i]; i++)
        list[i] = g_strndup(argv[i], MIN(strlen(argv[i]), ARGUMENT_REPORT_MAX));
    return list;
}

static bool is_history(const Job *job)
{
    return (job->report.flags & PROCESS_ENDED) && !*job->report.service;
}

static bool enlist(Job *job, GError **error)
{
    Proxy *proxy = job->proxy;
    HOLD(&proxy->mutex);
    if (proxy->closing)
        return fail(error, ERROR_GUEST, "the sandbox was stopped meanwhile");
    unsigned running = 0;
    for (unsigned i = 0; i < proxy->jobs->len; i++)
        running += !is_history(proxy->jobs->pdata[i]);
    if (running >= RUNNING_MAX)
        return fail(error, ERROR_EXHAUSTED, "the sandbox runs %d commands already", RUNNING_MAX);
    job->report =
        (ProcessReport){++proxy->last_id, .flags = job->request.flags,
                        .service = job->request.service, .argv = abridge(job->request.argv)};
    g_ptr_array_add(proxy->jobs, job_ref(job));
    return true;
}

Job *job_new(Proxy *proxy, Reader request, GError **error)
{
    g_autoptr(Job) job = g_atomic_rc_box_new(Job);
    *job = (Job){proxy, .started_at = now_ms(), .cancel = {-1, -1}, .followers = g_ptr_array_new()};
    Buffer *bytes = &job->request_bytes;
    buffer_put(bytes, request.data, request.left);
    if (!record_get((Reader){bytes->data, bytes->length}, exec_request_members, &job->request) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, job->cancel) < 0)
        return fail_errno_null(error, "cannot start the command");
    job->cwd = proxy_resolve_path(job->request.actor.workdir, job->request.cwd);
    return proxy_check_actor(proxy, job->request.actor, error) && enlist(job, error)
               ? g_steal_pointer(&job)
               : NULL;
}

void job_kill(Job *job, int signal)
{
    if (job->signal || (job->report.flags & PROCESS_ENDED))
        return;
    job->signal = signal;
    shutdown(job->cancel[0], SHUT_RDWR);
    g_cond_broadcast(&job->proxy->changed);
}

static uint64_t slowest_position(const Job *job)
{
    uint64_t position = job->first + job->frames.length;
    for (unsigned i = 0; i < job->followers->len; i++)
        position = MIN(position, ((const Follower *)job->followers->pdata[i])->position);
    return position;
}

void job_trim(Job *job)
{
    size_t keep = job->report.flags & EXEC_BACKGROUND ? KEPT_OUTPUT : 0;
    job->first += frames_trim(&job->frames, slowest_position(job) - job->first, keep);
}

static void wake_followers(const Job *job)
{
    for (unsigned i = 0; i < job->followers->len; i++)
        eventfd_write(((const Follower *)job->followers->pdata[i])->bell, 1);
}

static void publish(Job *job, ProxyNews *news)
{
    HOLD(&job->proxy->mutex);
    for (int stream = 0; stream < 2; stream++) {
        Buffer *output = &news->output[stream];
        for (size_t done = 0; done < output->length; done += CHUNK_SIZE)
            frame_put(&job->frames, MESSAGE_STDOUT + stream, output->data + done,
                      MIN(output->length - done, CHUNK_SIZE));
        if (output->length)
            wake_followers(job);
        buffer_clear(output);
    }
    job_trim(job);
}

static void forget_old_jobs(const Proxy *proxy)
{
    for (unsigned i = proxy->jobs->len, kept = 0; i-- > 0;) {
        const Job *job = proxy->jobs->pdata[i];
        if (is_history(job) && (!(job->report.flags & EXEC_BACKGROUND) || ++kept > KEPT_JOBS))
            g_ptr_array_remove_index(proxy->jobs, i);
    }
}

/* With `failure`, how the command ended is not known. */
static void conclude(Job *job, const ProxyNews *news, const GError *failure)
{
    HOLD(&job->proxy->mutex);
    ProcessReport *report = &job->report;
    int signal = failure || news->timed_out ? SIGKILL : job->signal ?: -MIN(news->returncode, 0);
    report->status = W_EXITCODE(signal ? 0 : news->returncode & 0xff, signal & 0x7f);
    report->duration = (uint64_t)(now_ms() - job->started_at);
    report->flags |= PROCESS_ENDED | (news->timed_out          ? PROCESS_TIMED_OUT
                                      : job->signal == SIGKILL ? PROCESS_KILLED
                                                               : 0);
    if (failure)
        proxy_put_error(&job->frames, failure);
    else
        record_put(&job->frames, MESSAGE_EXITED, process_report_members, report);
    buffer_clear(&job->input);
    fd_close(&job->cancel[0]);
    fd_close(&job->cancel[1]);
    wake_followers(job);
    forget_old_jobs(job->proxy);
}

void job_abandon(Job *job)
{
    HOLD(&job->proxy->mutex);
    g_ptr_array_remove(job->proxy->jobs, job);
}

static ProxyCommand command_of(const Job *job)
{
    static char *const shell[] = {"/bin/sh", NULL};
    static char *const login_shell[] = {"/bin/sh", "-l", NULL};
    const ExecRequest *request = &job->request;
    return (ProxyCommand){
        .argv = request->argv[0]              ? request->argv
                : request->flags & EXEC_LOGIN ? login_shell
                                              : shell,
        .env = request->env,
        .cwd = job->cwd,
        .input = {job->input.data, job->input.length},
        .timeout = (int64_t)request->timeout,
        .rows = request->rows,
        .cols = request->cols,
    };
}

static int64_t deadline_of(const Job *job)
{
    return job->request.timeout ? job->started_at + (int64_t)job->request.timeout : NO_DEADLINE;
}

static bool run_whole(Job *job, ProxyNews *news, GError **error)
{
    const Proxy *proxy = job->proxy;
    ProxyCommand command = command_of(job);
    Wait wait = {NO_DEADLINE, job->cancel[1]};
    g_autoptr(GError) failure = NULL;
    if (command.timeout)
        wait.deadline = deadline_of(job) + GRACE_MS;
    if (proxy->operations->run(proxy->backend, &command, news, wait, &failure))
        return true;
    news->timed_out = now_ms() >= deadline_of(job);
    if (!wait_sleep(wait, 0))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

/* Waits while a follower lags. Returns whether the command is to be killed. */
static bool pace(Job *job)
{
    Proxy *proxy = job->proxy;
    HOLD(&proxy->mutex);
    while (!job->signal && now_ms() < deadline_of(job) &&
           job->first + job->frames.length - slowest_position(job) > BACKLOG_MAX)
        g_cond_wait_until(&proxy->changed, &proxy->mutex,
                          g_get_monotonic_time() + LAG_RETRY_MS * G_TIME_SPAN_MILLISECOND);
    return job->signal || now_ms() >= deadline_of(job);
}

static void put_down(Job *job, ProxyNews *news)
{
    Wait wait = wait_at_most(WAIT_FOREVER, DYING_MS);
    bool timed_out = now_ms() >= deadline_of(job);
    job->tasks->kill(job->task, wait, NULL);
    for (int turn = 0; turn < 10 && !news->ended && wait_sleep(wait, 0) &&
                       job->tasks->poll(job->task, news, wait, NULL);
         turn++)
        publish(job, news);
    news->timed_out = timed_out;
}

static bool follow_task(Job *job, ProxyNews *news, GError **error)
{
    while (!news->ended) {
        if (pace(job)) {
            put_down(job, news);
            return true;
        }
        if (!job->tasks->poll(job->task, news, wait_at_most(WAIT_FOREVER, PATIENCE_MS), error)) {
            job->tasks->kill(job->task, wait_at_most(WAIT_FOREVER, DYING_MS), NULL);
            return false;
        }
        publish(job, news);
    }
    return true;
}

static void drive(void *pointer)
{
    g_autoptr(Job) job = pointer;
    g_autoptr(GError) error = NULL;
    ProxyNews news = {0};
    (job->tasks ? follow_task : run_whole)(job, &news, &error);
    publish(job, &news);
    conclude(job, &news, error);
}

bool job_launch(Job *job, const ProxyTasks *tasks, GError **error)
{
    Proxy *proxy = job->proxy;
    ProxyCommand command = command_of(job);
    /* Not the caller's wait: a start that was given up on could never be killed. */
    Wait wait = wait_at_most(WAIT_FOREVER, PATIENCE_MS);
    void *task = tasks ? tasks->start(proxy->backend, &command, wait, error) : NULL;
    if (tasks && !task)
        return false;
    g_mutex_lock(&proxy->mutex);
    job->tasks = tasks;
    job->task = task;
    g_mutex_unlock(&proxy->mutex);
    if (proxy_spawn(proxy, drive, job_ref(job), error))
        return true;
    if (task)
        tasks->kill(task, wait, NULL);
    job_unref(job);
    return false;
}

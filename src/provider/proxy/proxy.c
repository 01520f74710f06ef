#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "provider/proxy/internal.h"
#include "wire/fd.h"

typedef struct {
    Proxy *proxy;
    void (*work)(void *data);
    void *data;
} Worker;

static void join(void *thread)
{
    g_thread_join(thread);
}

Proxy *proxy_new(const ProxyOperations *operations, void *backend, const char *what)
{
    Proxy *proxy = g_new(Proxy, 1);
    *proxy = (Proxy){
        operations,
        backend,
        g_strdup(what),
        .threads = g_ptr_array_new(),
        .finished = g_ptr_array_new_with_free_func(join),
        .sockets = g_hash_table_new(NULL, NULL),
        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_unref),
    };
    return proxy;
}

static void *run_worker(void *pointer)
{
    g_autofree Worker *worker = pointer;
    Proxy *proxy = worker->proxy;
    worker->work(worker->data);
    HOLD(&proxy->mutex);
    g_ptr_array_remove_fast(proxy->threads, g_thread_self());
    g_ptr_array_add(proxy->finished, g_thread_self());
    g_cond_broadcast(&proxy->changed);
    return NULL;
}

bool proxy_spawn(Proxy *proxy, void (*work)(void *data), void *data, GError **error)
{
    Worker *worker = g_memdup2(&(Worker){proxy, work, data}, sizeof *worker);
    HOLD(&proxy->mutex);
    g_ptr_array_set_size(proxy->finished, 0);
    GThread *thread = g_thread_try_new("proxy", run_worker, worker, error);
    if (thread)
        g_ptr_array_add(proxy->threads, thread);
    else
        g_free(worker);
    return thread != NULL;
}

static void end_threads(Proxy *proxy)
{
    HOLD(&proxy->mutex);
    proxy->closing = true;
    for (unsigned i = 0; i < proxy->jobs->len; i++)
        job_kill(proxy->jobs->pdata[i], SIGKILL);
    GHashTableIter sockets;
    g_hash_table_iter_init(&sockets, proxy->sockets);
    for (void *socket; g_hash_table_iter_next(&sockets, &socket, NULL);)
        shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
    while (proxy->threads->len)
        g_cond_wait(&proxy->changed, &proxy->mutex);
}

void proxy_free(Proxy *proxy)
{
    if (!proxy)
        return;
    end_threads(proxy);
    g_ptr_array_unref(proxy->finished);
    g_ptr_array_unref(proxy->threads);
    g_ptr_array_unref(proxy->jobs);
    g_hash_table_unref(proxy->sockets);
    if (proxy->operations->release)
        proxy->operations->release(proxy->backend);
    g_free(proxy->what);
    g_free(proxy);
}

void proxy_put_error(Buffer *frames, const GError *error)
{
    static const int numbers[ERROR_KIND_COUNT] = {
        [ERROR_INVALID] = EINVAL,        [ERROR_UNSUPPORTED] = EINVAL,
        [ERROR_NOT_FOUND] = ESRCH,       [ERROR_CONFLICT] = EBUSY,
        [ERROR_TOO_LARGE] = E2BIG,       [ERROR_EXHAUSTED] = EAGAIN,
        [ERROR_DISK_FULL] = ENOSPC,      [ERROR_NO_SUCH_FILE] = ENOENT,
        [ERROR_FILE_EXISTS] = EEXIST,    [ERROR_IS_DIRECTORY] = EISDIR,
        [ERROR_NOT_DIRECTORY] = ENOTDIR, [ERROR_NOT_EMPTY] = ENOTEMPTY,
        [ERROR_PERMISSION] = EACCES,     [ERROR_FORBIDDEN] = EACCES,
    };
    put_failure(frames, numbers[error_kind(error)] ?: ENOSYS, "%s", error->message);
}

bool proxy_fail_unsupported(const Proxy *proxy, const char *what, GError **error)
{
    return fail(error, ERROR_UNSUPPORTED, "%s cannot %s", proxy->what, what);
}

/* A sandbox names root unless it is told otherwise. */
bool proxy_check_actor(const Proxy *proxy, Actor actor, GError **error)
{
    return !*actor.user || g_str_equal(actor.user, "root") ||
           proxy_fail_unsupported(proxy, "act as another user than its own", error);
}

/* The machine may run Windows, whose absolute paths start with a drive. */
char *proxy_resolve_path(const char *folder, const char *path)
{
    bool has_drive = g_ascii_isalpha(folder[0]) && g_ascii_isalpha(path[0]) && path[1] == ':';
    return *path == '/' || has_drive ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

bool visit_flush(Visit *visit, GError **error)
{
    return channel_send(&visit->channel, &visit->reply) || fail_errno(error, "cannot answer");
}

static bool answer(Visit *visit, const Frame *frame, GError **error)
{
    /* The request must outlast the frames that follow it. */
    auto_buffer bytes = {0};
    buffer_put(&bytes, frame->payload.data, frame->payload.left);
    Answerer *answerer = frame->type == REQUEST_EXEC  ? proxy_answer_exec
                         : frame->type < REQUEST_READ ? proxy_answer_about_process
                                                      : proxy_answer_about_file;
    return answerer(visit, frame->type, (Reader){bytes.data, bytes.length}, error);
}

static void list_socket(const Visit *visit, bool is_open)
{
    HOLD(&visit->proxy->mutex);
    if (is_open)
        g_hash_table_add(visit->proxy->sockets, GINT_TO_POINTER(visit->channel.fd));
    else
        g_hash_table_remove(visit->proxy->sockets, GINT_TO_POINTER(visit->channel.fd));
}

static void visit_free(Visit *visit)
{
    list_socket(visit, false);
    channel_close(&visit->channel);
    buffer_clear(&visit->reply);
    g_free(visit);
}

static void serve(void *pointer)
{
    Visit *visit = pointer;
    g_autoptr(GError) error = NULL;
    Frame frame;
    if (channel_receive(&visit->channel, &frame) && !answer(visit, &frame, &error)) {
        visit->reply.length = 0;
        proxy_put_error(&visit->reply, error);
    }
    visit_flush(visit, NULL);
    visit_free(visit);
}

int proxy_connect(Proxy *proxy)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    auto_fd callers = ends[0];
    Visit *visit = g_new(Visit, 1);
    *visit = (Visit){proxy, {ends[1], WAIT_FOREVER}, {NO_DEADLINE, ends[1]}};
    list_socket(visit, true);
    if (proxy_spawn(proxy, serve, visit, NULL))
        return fd_steal(&callers);
    visit_free(visit);
    errno = EAGAIN;
    return -1;
}

#include "runner/tasks.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/lock.h"
#include "sandbox/capture.h"
#include "wire/fd.h"

enum {
    KEPT_OUTPUT = 512 << 10, /* at each end of each stream of a background task */
    KEPT_TASKS = 64,         /* that have ended */
    UNREAD_MAX = 32 << 20,   /* of input; the protocol has no way to slow it */
    PIECE_SIZE = 32 << 10,
    TERMINATE_MS = 5000, /* after a stream has been closed */
    KILL_MS = 8000,
};

typedef struct {
    const char *key;         /* of its id */
    const char *data, *exit; /* what it pushes, if it is a stream */
} Kind;

static const Kind background = {"task_id"};
static const Kind stdio = {"stream_id", "stdio_data", "stdio_exit"};
static const Kind terminal = {"stream_id", "pty_data", "pty_exit"};

/* What the task's thread is still to do. */
typedef struct {
    Buffer input;
    bool ends_input;
    int signal;
    Terminal size;
} Orders;

/* Counted references. */
typedef struct {
    Duty *duty;
    const Kind *kind;
    char *id;
    int bell; /* an eventfd */
    Sandbox *sandbox;
    Execution *execution;

    /* Under the lock. */
    Orders orders;
    Capture streams[2];
    bool ended, killed;
    int returncode;
} Task;

struct Tasks {
    GMutex mutex;
    GCond one_ended;
    GPtrArray *all; /* the oldest first */
    GThreadPool *threads;
};

static void task_clear(void *pointer)
{
    Task *task = pointer;
    execution_free(task->execution);
    sandbox_unref(task->sandbox);
    buffer_clear(&task->orders.input);
    capture_clear(&task->streams[0]);
    capture_clear(&task->streams[1]);
    fd_close(&task->bell);
    g_free(task->id);
}

static void task_unref(Task *task)
{
    g_atomic_rc_box_release_full(task, task_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_unref)

static void push(const Task *task, const char *type, json_t *body)
{
    json_object_set_new(body, task->kind->key, json_string(task->id));
    link_send(task->duty->link, message_new(NULL, type, body), link_wait(task->duty->link), NULL);
}

static void take_output(Task *task, const Event *event)
{
    if (task->kind == &background) {
        HOLD(&task->duty->tasks->mutex);
        capture_add(&task->streams[event->type == EVENT_STDERR], event->data);
        return;
    }
    for (size_t done = 0; event->type == EVENT_STDOUT && done < event->data.left;
         done += PIECE_SIZE)
        push(task, task->kind->data,
             json_pack("{s:o}", "data",
                       json_from_data(event->data.data + done,
                                      MIN(event->data.left - done, PIECE_SIZE))));
}

static Orders take_orders(Task *task, bool is_hungry)
{
    HOLD(&task->duty->tasks->mutex);
    Orders *left = &task->orders;
    Orders taken = is_hungry ? *left : (Orders){.signal = left->signal, .size = left->size};
    *left = is_hungry ? (Orders){0} : (Orders){left->input, left->ends_input};
    return taken;
}

static void obey(Task *task)
{
    Orders orders = take_orders(task, execution_is_hungry(task->execution));
    Wait wait = link_wait(task->duty->link);
    g_autofree char *id = g_strdup_printf("%u", execution_process(task->execution)->id);
    if (orders.size.rows)
        process_resize(task->sandbox, id, orders.size.rows, orders.size.cols, wait, NULL);
    execution_feed(task->execution, orders.input.data, orders.input.length);
    buffer_clear(&orders.input);
    if (orders.ends_input)
        execution_end_input(task->execution);
    if (orders.signal)
        process_signal(task->sandbox, id, orders.signal, wait, NULL);
}

static bool carry(Task *task, GError **error)
{
    const Link *link = task->duty->link;
    for (Event event; link_check(link, error) && execution_next(task->execution, &event, error);) {
        if (event.type == EVENT_EXIT)
            return true;
        obey(task);
        if (event.type != EVENT_NONE) {
            take_output(task, &event);
            continue;
        }
        struct pollfd waits[] = {execution_interest(task->execution, true),
                                 {task->bell, POLLIN},
                                 {link_wait(link).cancel_fd, POLLRDHUP}};
        poll(waits, COUNT(waits), -1);
        eventfd_read(task->bell, &(eventfd_t){0});
    }
    return false;
}

static void conclude(Task *task, int returncode)
{
    Tasks *tasks = task->duty->tasks;
    HOLD(&tasks->mutex);
    task->ended = true;
    task->returncode = returncode;
    g_cond_broadcast(&tasks->one_ended);
    for (unsigned i = tasks->all->len, kept = 0; i-- > 0;) {
        const Task *other = tasks->all->pdata[i];
        if (other->ended && (other->kind != &background || (other != task && ++kept > KEPT_TASKS)))
            g_ptr_array_remove_index(tasks->all, i);
    }
}

static void follow(void *pointer, G_GNUC_UNUSED void *nothing)
{
    g_autoptr(Task) task = pointer;
    g_autoptr(GError) error = NULL;
    int returncode = carry(task, &error) ? execution_process(task->execution)->exit.returncode : -1;
    g_clear_pointer(&task->execution, execution_free);
    if (task->kind->exit)
        push(task, task->kind->exit,
             json_pack("{s:i, s:o*}", "exit_code", returncode, "error",
                       error ? json_from_text(error->message) : NULL));
    conclude(task, returncode);
}

Tasks *tasks_new(void)
{
    Tasks *tasks = g_new0(Tasks, 1);
    tasks->all = g_ptr_array_new_with_free_func((GDestroyNotify)task_unref);
    tasks->threads = g_thread_pool_new(follow, NULL, -1, false, NULL);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    g_thread_pool_free(tasks->threads, false, true);
    g_ptr_array_unref(tasks->all);
    g_free(tasks);
}

/* Under the lock. */
static Task *find(const Tasks *tasks, const Kind *kind, const json_t *body, GError **error)
{
    const char *id = json_get_string(body, kind->key) ?: "";
    for (unsigned i = 0; i < tasks->all->len; i++) {
        Task *task = tasks->all->pdata[i];
        if (g_str_equal(task->kind->key, kind->key) && g_str_equal(task->id, id))
            return task;
    }
    return kind == &background ? fail_null(error, ERROR_GUEST, "there is no task %.100s", id)
                               : fail_null(error, ERROR_NOT_FOUND, "there is no stream %.100s", id);
}

/* An id is listed before its command starts, so a request that comes twice runs it once. */
static Task *enlist(Duty *duty, const Kind *kind, const json_t *body, GError **error)
{
    const char *id = json_get_string(body, kind->key);
    HOLD(&duty->tasks->mutex);
    if (!id || !*id)
        return fail_null(error, ERROR_INVALID, "%s is missing", kind->key);
    if (find(duty->tasks, kind, body, NULL))
        return fail_null(error, ERROR_FILE_EXISTS, "the %s %.100s is in use", kind->key, id);
    int bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0)
        return fail_errno_null(error, "cannot start the command");
    Task *task = g_atomic_rc_box_new(Task);
    *task = (Task){duty, kind, g_strdup(id), bell,
                   .streams = {{KEPT_OUTPUT, KEPT_OUTPUT}, {KEPT_OUTPUT, KEPT_OUTPUT}}};
    const json_t *input = json_object_get(body, "stdin");
    buffer_put(&task->orders.input, json_string_value(input), json_string_length(input));
    task->orders.ends_input = kind == &background;
    g_ptr_array_add(duty->tasks->all, g_atomic_rc_box_acquire(task));
    return task;
}

static Terminal size_of(const json_t *body)
{
    return (Terminal){MIN(json_get_count(body, "rows"), UINT16_MAX) ?: 24,
                      MIN(json_get_count(body, "cols"), UINT16_MAX) ?: 80};
}

static json_t *start(Duty *duty, const Kind *kind, json_t *body, GError **error)
{
    g_auto(Command) command = {.keeps_stdin = true,
                               .pty = kind == &terminal ? size_of(body) : (Terminal){0}};
    g_autoptr(Task) task = command_from_body(body, kind != &background, &command, error)
                               ? enlist(duty, kind, body, error)
                               : NULL;
    if (!task)
        return NULL;
    if (!(task->sandbox = duty_sandbox(duty, error)) ||
        !(task->execution =
              execution_start(task->sandbox, &command, link_wait(duty->link), error))) {
        conclude(task, -1);
        return NULL;
    }
    g_thread_pool_push(duty->tasks->threads, g_atomic_rc_box_acquire(task), NULL);
    return json_pack("{s:s}", kind->key, task->id);
}

json_t *respond_task_start(Duty *duty, json_t *body, GError **error)
{
    return start(duty, &background, body, error);
}

json_t *respond_stdio_start(Duty *duty, json_t *body, GError **error)
{
    return start(duty, &stdio, body, error);
}

json_t *respond_terminal_start(Duty *duty, json_t *body, GError **error)
{
    return start(duty, &terminal, body, error);
}

json_t *respond_task_status(Duty *duty, json_t *body, GError **error)
{
    HOLD(&duty->tasks->mutex);
    const Task *task = find(duty->tasks, &background, body, error);
    if (!task)
        return NULL;
    const char *status = task->killed       ? "killed"
                         : !task->ended     ? "running"
                         : task->returncode ? "failed"
                                            : "completed";
    return json_pack("{s:s, s:s, s:i, s:o, s:o}", "task_id", task->id, "status", status,
                     "exit_code", task->returncode, "stdout", json_from_capture(&task->streams[0]),
                     "stderr", json_from_capture(&task->streams[1]));
}

static void order_signal(Task *task, int signal)
{
    task->orders.signal = signal;
    eventfd_write(task->bell, 1);
}

/* Under the lock. Returns whether it has ended `ms` after `since`, a time on GLib's clock. */
static bool await_end(const Task *task, int64_t since, int64_t ms)
{
    Tasks *tasks = task->duty->tasks;
    while (!task->ended && g_cond_wait_until(&tasks->one_ended, &tasks->mutex,
                                             since + ms * G_TIME_SPAN_MILLISECOND))
        continue;
    return task->ended;
}

json_t *respond_task_kill(Duty *duty, json_t *body, GError **error)
{
    HOLD(&duty->tasks->mutex);
    Task *task = find(duty->tasks, &background, body, error);
    if (!task || task->ended)
        return task ? fail_null(error, ERROR_GUEST, "task %.100s has ended", task->id) : NULL;
    task->killed = true;
    order_signal(task, SIGKILL);
    return json_object();
}

json_t *respond_stream_close(Duty *duty, json_t *body, GError **error)
{
    HOLD(&duty->tasks->mutex);
    Task *found = find(duty->tasks, &stdio, body, error);
    if (!found)
        return NULL;
    g_autoptr(Task) task = g_atomic_rc_box_acquire(found);
    int64_t since = g_get_monotonic_time();
    task->orders.ends_input = true;
    order_signal(task, task->kind == &terminal ? SIGHUP : 0);
    if (!await_end(task, since, TERMINATE_MS))
        order_signal(task, SIGTERM);
    if (!await_end(task, since, KILL_MS))
        order_signal(task, SIGKILL);
    return json_object();
}

json_t *respond_stream_write(Duty *duty, json_t *body, GError **error)
{
    static const Field fields[] = {{"data", read_data, .required = true}, {0}};
    g_autoptr(GBytes) data = NULL;
    HOLD(&duty->tasks->mutex);
    Task *task = find(duty->tasks, &stdio, body, error);
    if (!task || !fields_read_known(fields, body, &data, error))
        return NULL;
    /* To drop some input would be worse. */
    if (task->orders.input.length > UNREAD_MAX)
        task->orders.signal = SIGKILL;
    else
        buffer_put(&task->orders.input, g_bytes_get_data(data, NULL), g_bytes_get_size(data));
    eventfd_write(task->bell, 1);
    return json_object();
}

json_t *respond_terminal_resize(Duty *duty, json_t *body, GError **error)
{
    HOLD(&duty->tasks->mutex);
    Task *task = find(duty->tasks, &terminal, body, error);
    if (!task)
        return NULL;
    task->orders.size = size_of(body);
    eventfd_write(task->bell, 1);
    return json_object();
}

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin/internal.h"
#include "wire/channel.h"
#include "wire/fd.h"

enum {
    GRACE_MS = 2000,
    PING_MS = 3000,
    LOG_LINE_MAX = 1024,
    LOG_LINES_A_MINUTE = 300,
};

void process_doom(PluginProcess *process, const char *format, ...)
{
    HOLD(&process->mutex);
    if (process->fate)
        return;
    va_list arguments;
    va_start(arguments, format);
    process->fate = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* It is reaped only when the struct is freed, so the group is still its own. */
    kill(-process->pid, SIGKILL);
    eventfd_write(process->doomed, 1);
    GHashTableIter calls;
    g_hash_table_iter_init(&calls, process->calls);
    for (void *inbox; g_hash_table_iter_next(&calls, NULL, &inbox);)
        eventfd_write(((Inbox *)inbox)->bell, 1);
}

bool plugin_process_check(PluginProcess *process, GError **error)
{
    HOLD(&process->mutex);
    return !process->fate || fail(error, ERROR_GUEST, "plugin %s %s", process->name, process->fate);
}

int plugin_process_end_fd(const PluginProcess *process)
{
    return process->doomed;
}

void plugin_process_probe(PluginProcess *process)
{
    g_autoptr(GError) error = NULL;
    json_decref(plugin_call(process, "ping", NULL, (PluginListener){0},
                            wait_at_most(WAIT_FOREVER, PING_MS), &error));
    if (error && error_kind(error) == ERROR_TIMEOUT)
        process_doom(process, "has hung, and was ended");
}

typedef struct {
    PluginProcess *process;
    Buffer output, errors; /* the line that has begun on each */
    char last_words[LOG_LINE_MAX];
    int64_t minute;
    unsigned logged;
} Listening;

static void take_message(Listening *listening, const char *line, size_t size)
{
    if (size > 1 && !deliver(listening->process, line, size))
        process_doom(listening->process, "printed something other than JSON-RPC on stdout: %.*s",
                     (int)MIN(size, 200), line);
}

static void take_log_line(Listening *listening, const char *line, size_t size)
{
    int64_t minute = now_ms() / 60000;
    listening->logged = minute == listening->minute ? listening->logged + 1 : 1;
    listening->minute = minute;
    g_snprintf(listening->last_words, LOG_LINE_MAX, "%.*s", (int)MIN(size, LOG_LINE_MAX), line);
    if (listening->logged <= LOG_LINES_A_MINUTE)
        g_message("plugin %s: %s", listening->process->name, listening->last_words);
}

/* Reads once, and passes on each whole line. `*fd` becomes -1 at the end of the stream. */
static bool read_lines_of(Listening *listening, int *fd, Buffer *begun,
                          void (*take)(Listening *, const char *, size_t))
{
    char *fresh = (char *)buffer_reserve(begun, CHUNK_SIZE);
    ssize_t got = fresh ? read(*fd, fresh, CHUNK_SIZE) : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN))
        *fd = -1;
    if (got <= 0)
        return false;
    begun->length += (size_t)got;
    const char *start = (const char *)begun->data;
    const char *limit = fresh + got;
    for (const char *end, *from = fresh; (end = memchr(from, '\n', (size_t)(limit - from)));) {
        take(listening, start, (size_t)(end - start));
        start = from = end + 1;
    }
    buffer_consume(begun, (size_t)(start - (const char *)begun->data));
    if (!begun->length && begun->capacity > 4UL * CHUNK_SIZE)
        buffer_clear(begun);
    return true;
}

static void report_end(const Listening *listening)
{
    PluginProcess *process = listening->process;
    siginfo_t end = {0};
    wait_for(wait_at_most(WAIT_FOREVER, GRACE_MS), process->exited, POLLIN);
    waitid(P_PID, (id_t)process->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    g_autofree char *how = !end.si_pid ? g_strdup("closed its stdout")
                           : end.si_code == CLD_EXITED
                               ? g_strdup_printf("ended with status %d", end.si_status)
                               : g_strdup_printf("was killed by signal %d", end.si_status);
    process_doom(process, "%s%s%s", how, *listening->last_words ? "; its last words: " : "",
                 listening->last_words);
}

static void *listen_to(void *pointer)
{
    PluginProcess *process = pointer;
    Listening listening = {process};
    struct pollfd waits[] = {
        {process->output, POLLIN}, {process->errors, POLLIN}, {process->exited, POLLIN}};
    /* What it wrote before it ended is still read, though a child may hold the pipes for ever. */
    for (int64_t deadline = NO_DEADLINE; now_ms() < deadline;) {
        poll(waits, G_N_ELEMENTS(waits), poll_timeout(deadline));
        bool more = read_lines_of(&listening, &waits[0].fd, &listening.output, take_message);
        more |= read_lines_of(&listening, &waits[1].fd, &listening.errors, take_log_line);
        listening.errors.length = MIN(listening.errors.length, LOG_LINE_MAX);
        if (listening.output.length > PLUGIN_MESSAGE_MAX) {
            process_doom(process, "sent a message of more than %d MiB", PLUGIN_MESSAGE_MAX >> 20);
            break;
        }
        if (waits[2].revents && !more)
            break;
        if (waits[2].revents || waits[0].fd < 0)
            deadline = MIN(deadline, now_ms() + GRACE_MS);
    }
    report_end(&listening);
    buffer_clear(&listening.output);
    buffer_clear(&listening.errors);
    return NULL;
}

static bool open_output(int *ours, int *theirs)
{
    int ends[2] = {-1, -1};
    bool made = pipe2(ends, O_CLOEXEC) == 0;
    *ours = ends[0];
    *theirs = ends[1];
    return made && fd_set_nonblocking(*ours);
}

/* A socket, which can be shut while another thread writes to it. */
static bool open_input(int *ours, int *theirs)
{
    int ends[2] = {-1, -1};
    bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    *ours = ends[0];
    *theirs = ends[1];
    return made && fd_set_nonblocking(*ours);
}

static bool launch(PluginProcess *process, Spawn spawn)
{
    auto_fd input = -1;
    auto_fd output = -1;
    auto_fd errors = -1;
    if ((process->doomed = eventfd(0, EFD_CLOEXEC)) < 0 || !open_input(&process->input, &input) ||
        !open_output(&process->output, &output) || !open_output(&process->errors, &errors))
        return false;
    memcpy(spawn.stdio, (int[]){input, output, errors}, sizeof spawn.stdio);
    return (process->pid = spawn_program(&spawn)) > 0 &&
           (process->exited = pidfd_open(process->pid, 0)) >= 0;
}

PluginProcess *plugin_process_start(const char *name, Spawn spawn, GError **error)
{
    g_autoptr(PluginProcess) process = g_atomic_rc_box_new(PluginProcess);
    *process = (PluginProcess){g_strdup(name),
                               -1,
                               -1,
                               -1,
                               -1,
                               -1,
                               -1,
                               .calls = g_hash_table_new(g_int64_hash, g_int64_equal)};
    if (!launch(process, spawn))
        return fail_null(error, ERROR_SETUP, "cannot run %s for plugin %s: %s", spawn.argv[0], name,
                         g_strerror(errno));
    process->reader = g_thread_try_new("plugin", listen_to, process, error);
    return process->reader ? g_steal_pointer(&process) : NULL;
}

void plugin_process_stop(PluginProcess *process)
{
    shutdown(process->input, SHUT_WR);
    if (process->exited >= 0)
        wait_for(wait_at_most(WAIT_FOREVER, GRACE_MS), process->exited, POLLIN);
    if (process->pid > 0)
        process_doom(process, "was stopped");
}

PluginProcess *plugin_process_ref(PluginProcess *process)
{
    return g_atomic_rc_box_acquire(process);
}

static void process_clear(void *pointer)
{
    PluginProcess *process = pointer;
    plugin_process_stop(process);
    if (process->reader)
        g_thread_join(process->reader);
    if (process->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    int *descriptors[] = {&process->exited, &process->doomed, &process->input, &process->output,
                          &process->errors};
    for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
        fd_close(descriptors[i]);
    g_hash_table_unref(process->calls);
    g_free(process->fate);
    g_free(process->name);
}

void plugin_process_unref(PluginProcess *process)
{
    if (process)
        g_atomic_rc_box_release_full(process, process_clear);
}

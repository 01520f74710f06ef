#include "sandbox/services.h"

#include "base/units.h"
#include "sandbox/capture.h"
#include "wire/fd.h"

enum {
    FIRST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 100,
    PROBE_PATIENCE_MS = 5000,
    LAST_PROBE_PATIENCE_MS = 500,
    STATUS_LINE_START = 12, /* "HTTP/1.1 200" */
};

typedef struct {
    Sandbox *sandbox;
    const Service *service;
    Actor actor;
    Wait wait;
} Start;

static Command command_for(const Start *start, CommandLine line)
{
    return (Command){line, .cwd = start->service->cwd, .env = start->service->env,
                     .actor = &start->actor};
}

static bool probe_exec(const Start *start, Wait wait, GError **why)
{
    Command command = command_for(start, start->service->ready.exec);
    g_autoptr(Execution) execution = execution_start(start->sandbox, &command, wait, why);
    g_auto(Capture) output = LAST_WORDS;
    if (!execution || !execution_finish(execution, (Reader){0}, capture_both, &output, why))
        return false;
    int returncode = execution_process(execution)->exit.returncode;
    g_autoptr(GString) text = capture_text(&output);
    return returncode == 0 || fail(why, ERROR_SETUP, "its probe exited with status %d%s%s",
                                   returncode, text->len ? ": " : "", g_strchomp(text->str));
}

static bool ask_http(Channel *server, const Probe *probe, GError **why)
{
    g_autofree char *request =
        g_strdup_printf("GET %s HTTP/1.1\r\nHost: localhost:%d\r\nConnection: close\r\n\r\n",
                        probe->http.path, (int)probe->http.port);
    char status[STATUS_LINE_START + 1] = "";
    Reader early = channel_unread(server);
    size_t length = reader_take(&early, status, STATUS_LINE_START);
    ssize_t got = fd_write(server->fd, request, strlen(request), server->wait);
    for (; got > 0 && length < STATUS_LINE_START; length += (size_t)got)
        got = fd_read(server->fd, status + length, STATUS_LINE_START - length, server->wait);
    if (got <= 0 || !g_str_has_prefix(status, "HTTP/"))
        return fail(why, ERROR_SETUP, "port %d gave no HTTP answer", (int)probe->http.port);
    const char *code = status + STATUS_LINE_START - 3;
    return *code == '2' || *code == '3' ||
           fail(why, ERROR_SETUP, "%s answered %s", probe->http.path, code);
}

static bool probe(const Start *start, Wait wait, GError **why)
{
    const Probe *ready = &start->service->ready;
    if (!ready->tcp && !ready->http.port)
        return probe_exec(start, wait, why);
    ProcessRequest request = {.first = (uint32_t)(ready->tcp ? ready->tcp : ready->http.port)};
    g_autoptr(Conversation) guest = conversation_open(start->sandbox, REQUEST_CONNECT,
                                                      process_request_members, &request, wait, why);
    return guest && conversation_expect(guest, MESSAGE_OK, NULL, why) &&
           (ready->tcp || ask_http(&guest->channel, ready, why));
}

static bool fail_with_output(const Start *start, const char *what, GError **error)
{
    const char *name = start->service->name;
    g_autofree char *words =
        capture_log(start->sandbox, name, wait_at_most(start->wait, PROBE_PATIENCE_MS));
    return fail(error, ERROR_SETUP, "service \"%s\" %s%s", name, what, words);
}

static bool fail_ended(const Start *start, const Exit *exit, GError **error)
{
    g_autofree char *what =
        exit->oom_killed
            ? g_strdup("ran out of memory before it was ready")
            : g_strdup_printf("exited with status %d before it was ready", exit->returncode);
    return fail_with_output(start, what, error);
}

static bool fail_late(const Start *start, const GError *why, GError **error)
{
    g_autofree char *limit = format_duration(start->service->ready_timeout);
    g_autofree char *what = g_strdup_printf("was not ready within %s (%s)", limit, why->message);
    return fail_with_output(start, what, error);
}

/* A probe that hangs is tried again. Later ones get longer, so that a slow one can pass too. */
static Wait patience_for_probe(const Start *start, int64_t waited)
{
    int64_t left = start->service->ready_timeout - waited;
    return wait_at_most(start->wait,
                        CLAMP(left, LAST_PROBE_PATIENCE_MS, MAX(PROBE_PATIENCE_MS, waited * 2)));
}

static bool await_ready(const Start *start, GError **error)
{
    const Service *service = start->service;
    int64_t began = now_ms();
    for (int64_t pause = FIRST_PAUSE_MS;; pause = MIN(pause + pause / 4 + 1, LONGEST_PAUSE_MS)) {
        g_autoptr(GError) why = NULL;
        if (probe(start, patience_for_probe(start, now_ms() - began), &why))
            return true;
        g_autoptr(GPtrArray) found = process_list(
            start->sandbox, service->name,
            wait_at_most(start->wait, service->ready_timeout + PROBE_PATIENCE_MS), error);
        if (!found)
            return false;
        /* One that does its work and ends may have done both since the probe. */
        const Process *process = found->pdata[0];
        if (process->ended)
            return (process->exit.returncode == 0 &&
                    probe(start, patience_for_probe(start, now_ms() - began), NULL)) ||
                   fail_ended(start, &process->exit, error);
        if (now_ms() - began >= service->ready_timeout)
            return fail_late(start, why, error);
        if (!wait_sleep(start->wait, pause))
            return fail_errno(error, "service \"%s\" was not waited for", service->name);
    }
}

static bool start_service(Start *start, GError **error)
{
    const Service *service = start->service;
    sandbox_actor(start->sandbox, NULL, &start->actor, NULL);
    if (service->user)
        start->actor.user = service->user;
    Command command = command_for(start, service->command);
    command.background = true;
    command.service = service;
    g_autoptr(GError) failure = NULL;
    Execution *execution = execution_start(start->sandbox, &command, start->wait, &failure);
    if (!execution)
        return fail(error, error_kind(failure) == ERROR_INVALID ? ERROR_SETUP : error_kind(failure),
                    "service \"%s\" cannot start: %s", service->name, failure->message);
    execution_free(execution);
    const Probe *ready = &service->ready;
    bool has_probe = ready->exec.shell || ready->exec.argv || ready->tcp || ready->http.port;
    return !has_probe || await_ready(start, error);
}

bool services_start(Sandbox *sandbox, const GPtrArray *services, Wait wait, GError **error)
{
    for (unsigned i = 0; services && i < services->len; i++)
        if (!start_service(&(Start){sandbox, services->pdata[i], .wait = wait}, error))
            return false;
    return true;
}

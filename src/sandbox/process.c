#include "sandbox/process.h"

#include <signal.h>
#include <sys/wait.h>

#include "sandbox/internal.h"

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_SIGNALLED = 128,
    REPORT_SIZE_MAX = 32 << 10,
    LISTING_SIZE_MAX = 32 << 20,
};

void process_free(Process *process)
{
    if (!process)
        return;
    g_strfreev(process->argv);
    g_free(process->service);
    g_free(process);
}

/* The kernel's count decides. If it rose while a command ran and that failed, a child of it may
 * have been the one. Later the count may have risen for any other, so only SIGKILL is put down to
 * it. */
static bool was_oom_killed(Sandbox *sandbox, const ProcessReport *report, int returncode,
                           bool fresh)
{
    bool suspect = fresh ? returncode != 0 : returncode == EXIT_SIGNALLED + SIGKILL;
    if (!suspect || (report->flags & (PROCESS_KILLED | PROCESS_TIMED_OUT)))
        return false;
    int64_t kills = sandbox_count(sandbox, COUNTER_OOM_KILLS);
    return (report->flags & PROCESS_OOM_KILLED) ||
           (kills > 0 && (uint64_t)kills > report->oom_kills);
}

static Exit exit_from_report(Sandbox *sandbox, const ProcessReport *report, bool fresh)
{
    int status = (int)report->status;
    Exit exit = {
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .timed_out = report->flags & PROCESS_TIMED_OUT,
        .duration = (int64_t)MIN(report->duration, INT64_MAX),
    };
    exit.returncode = exit.timed_out ? EXIT_TIMED_OUT
                      : exit.signal  ? EXIT_SIGNALLED + exit.signal
                                     : WEXITSTATUS(status);
    exit.oom_killed = was_oom_killed(sandbox, report, exit.returncode, fresh);
    return exit;
}

Process *process_from_report(Sandbox *sandbox, Reader payload, bool fresh, GError **error)
{
    ProcessReport report = {0};
    bool sound =
        payload.left <= REPORT_SIZE_MAX && record_get(payload, process_report_members, &report);
    g_autofree char **argv = report.argv;
    if (!sound) {
        fail_protocol(error);
        return NULL;
    }
    Process *process = g_new(Process, 1);
    *process = (Process){
        .id = report.id,
        .pid = report.pid,
        .restarts = report.restarts,
        .argv = g_strdupv(argv),
        .service = *report.service ? g_strdup(report.service) : NULL,
        .background = report.flags & EXEC_BACKGROUND,
        .pty = report.flags & EXEC_PTY,
        .ended = report.flags & PROCESS_ENDED,
    };
    if (process->ended)
        process->exit = exit_from_report(sandbox, &report, fresh);
    return process;
}

GPtrArray *process_list(Sandbox *sandbox, const char *process, Wait wait, GError **error)
{
    g_autoptr(Conversation) guest =
        conversation_open(sandbox, REQUEST_PROCESSES, process_request_members,
                          &(ProcessRequest){process}, wait, error);
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)process_free);
    Frame frame;
    for (size_t total = 0; guest && conversation_next(guest, &frame, error); total += frame.size) {
        if (frame.type == MESSAGE_END && (!process || list->len == 1))
            return g_steal_pointer(&list);
        bool expected =
            (frame.type == MESSAGE_PROCESS && total < LISTING_SIZE_MAX) || fail_protocol(error);
        Process *one = expected ? process_from_report(sandbox, frame.payload, false, error) : NULL;
        if (!one)
            break;
        g_ptr_array_add(list, one);
    }
    return NULL;
}

static bool tell(Sandbox *sandbox, MessageType type, ProcessRequest request, Wait wait,
                 GError **error)
{
    g_autoptr(Conversation) guest =
        conversation_open(sandbox, type, process_request_members, &request, wait, error);
    return guest && conversation_expect(guest, MESSAGE_OK, NULL, error);
}

bool process_signal(Sandbox *sandbox, const char *process, int signal, Wait wait, GError **error)
{
    return tell(sandbox, REQUEST_SIGNAL, (ProcessRequest){process, (uint32_t)signal}, wait, error);
}

bool process_resize(Sandbox *sandbox, const char *process, unsigned rows, unsigned cols, Wait wait,
                    GError **error)
{
    return tell(sandbox, REQUEST_RESIZE, (ProcessRequest){process, rows, cols}, wait, error);
}

json_t *exit_to_json(const Exit *exit)
{
    return json_pack("{s:i, s:o?, s:b, s:b, s:f}", "returncode", exit->returncode, "signal",
                     exit->signal ? json_integer(exit->signal) : NULL, "timed_out", exit->timed_out,
                     "oom_killed", exit->oom_killed, "duration", (double)exit->duration / 1000);
}

json_t *process_to_json(const Process *process)
{
    return json_pack("{s:I, s:I, s:o, s:o, s:b, s:b, s:I, s:o?}", "id", (json_int_t)process->id,
                     "pid", (json_int_t)process->pid, "argv", json_from_strings(process->argv),
                     "service", json_from_text(process->service), "background", process->background,
                     "pty", process->pty, "restarts", (json_int_t)process->restarts, "exit",
                     process->ended ? exit_to_json(&process->exit) : NULL);
}

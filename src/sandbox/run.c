#include "sandbox/run.h"

enum {
    WRITTEN_MAX = 1 << 30,
    GRACE_MS = 10000, /* the guest keeps the timeout; this is for one that does not */
};

typedef struct {
    Execution *execution;
    Result *result;
    bool killed;
} Run;

void result_clear(Result *result)
{
    capture_clear(&result->streams[0]);
    capture_clear(&result->streams[1]);
}

static void keep(void *context, EventType stream, Reader data)
{
    Run *run = context;
    Capture *streams = run->result->streams;
    capture_add(&streams[stream == EVENT_STDERR], data);
    if (streams[0].total + streams[1].total >= WRITTEN_MAX && !run->killed) {
        run->killed = true;
        execution_kill(run->execution);
    }
}

bool sandbox_run(Sandbox *sandbox, const Command *command, GBytes *input, Result *result, Wait wait,
                 GError **error)
{
    static const char note[] = "\n[hutch: the command was killed after 1 GiB of output]\n";
    Command with_stdin = *command;
    with_stdin.keeps_stdin = input != NULL;
    Reader bytes = {0};
    if (input)
        bytes.data = g_bytes_get_data(input, &bytes.left);
    if (command->timeout)
        wait = wait_at_most(wait, command->timeout + GRACE_MS);
    g_autoptr(Execution) execution = execution_start(sandbox, &with_stdin, wait, error);
    Run run = {execution, result};
    if (!execution || !execution_finish(execution, bytes, keep, &run, error))
        return false;
    result->exit = execution_process(execution)->exit;
    if (run.killed)
        capture_add(&result->streams[1], (Reader){(const uint8_t *)note, sizeof note - 1});
    return true;
}

#include <signal.h>

#include "base/id.h"
#include "provider/remote/stock.h"

#define REPLACEMENT "\xef\xbf\xbd"

enum {
    EXEC_SECONDS_MAX = 3600,
    OUTPUT_MAX = 16 << 20,
    TURN_MS = 100,
    REST_MAX_MS = 1000,
    BYTES_A_MS = 4 << 10, /* each answer repeats all output, so much of it is asked for seldom */
};

typedef struct {
    Peer *peer;
    char *id;
    size_t seen[2];
    int64_t started_at, due;
    bool doomed;
} Task;

/* The runner would swap a folder outside its workspace for that without a word, and it gives a task
 * that has any variable no other. */
json_t *stock_command(const Peer *peer, const ProxyCommand *command, const char *script)
{
    json_auto_t *variables = json_array();
    for (char *const *variable = command->env; *variable; variable++)
        if (!g_str_equal(*variable, UNSET_PATH))
            json_array_append_new(variables, json_from_text(*variable));
    json_auto_t *argv = json_from_strings(command->argv);
    json_t *cwd = json_from_text(*command->cwd ? command->cwd : ".");
    if (!stock_is_posix(peer))
        return json_pack("{s:s, s:b, s:O, s:O, s:o}", "command", "", "shell", false, "args", argv,
                         "env", variables, "dir", cwd);
    json_t *words = json_pack("[s, s, s, o, s, s]", "/bin/sh", "-c", script, cwd, "env", "--");
    json_array_extend(words, variables);
    json_array_extend(words, argv);
    return json_pack("{s:s, s:b, s:o}", "command", "", "shell", false, "args", words);
}

static json_t *command_with_input(const Peer *peer, const ProxyCommand *command, GError **error)
{
    Reader input = command->input;
    if (input.left && !g_utf8_validate_len((const char *)input.data, input.left, NULL))
        return fail_null(error, ERROR_UNSUPPORTED, "runner %s takes only text on stdin",
                         peer->name);
    json_t *body = stock_command(peer, command, "exec \"$@\"");
    if (input.left)
        json_object_set_new(body, "stdin", json_from_bytes(input.data, input.left));
    return body;
}

/* The runner gives -1 for any signal, and Windows has larger codes. */
int stock_returncode(const json_t *body)
{
    json_int_t code = json_integer_value(json_object_get(body, "exit_code"));
    return code < 0 ? -SIGKILL : (int)MIN(code, UINT8_MAX);
}

/* Adds what `body` has in "stdout" and "stderr" past `seen`, and moves that on. */
static void take_output(const json_t *body, size_t seen[2], ProxyNews *news)
{
    for (int stream = 0; stream < 2; stream++) {
        const json_t *output = json_object_get(body, stream ? "stderr" : "stdout");
        const char *text = json_string_value(output);
        size_t size = json_string_length(output);
        /* Each byte of a character that is not whole yet has come as U+FFFD. */
        for (int i = 0;
             !news->ended && i < 3 && size >= 3 && !memcmp(text + size - 3, REPLACEMENT, 3); i++)
            size -= 3;
        if (size > seen[stream])
            buffer_put(&news->output[stream], text + seen[stream], size - seen[stream]);
        seen[stream] = MAX(seen[stream], size);
    }
}

bool stock_run(void *backend, const ProxyCommand *command, ProxyNews *news, Wait wait,
               GError **error)
{
    int64_t seconds = (command->timeout + 999) / 1000;
    if (seconds > EXEC_SECONDS_MAX)
        return fail(error, ERROR_UNSUPPORTED,
                    "on Windows a timeout is an hour at most; run the command in the background");
    g_autoptr(Peer) peer = stock_reach(backend, error);
    json_t *body = peer ? command_with_input(peer, command, error) : NULL;
    if (!body)
        return false;
    seconds = seconds ?: EXEC_SECONDS_MAX;
    json_object_set_new(body, "timeout", json_integer(seconds));
    int64_t deadline = now_ms() + seconds * 1000;
    json_auto_t *result = link_call(peer->link, "exec", body, wait, error);
    news->ended = true;
    news->returncode = stock_returncode(result);
    news->timed_out = news->returncode != 0 && now_ms() >= deadline;
    take_output(result, (size_t[2]){0}, news);
    return result != NULL;
}

static json_t *about(const Task *task)
{
    return json_pack("{s:s}", "task_id", task->id);
}

static void release(void *pointer)
{
    Task *task = pointer;
    peer_unref(task->peer);
    g_free(task->id);
    g_free(task);
}

static void *start(void *backend, const ProxyCommand *command, Wait wait, GError **error)
{
    g_autoptr(Peer) peer = stock_reach(backend, error);
    json_t *body = peer ? command_with_input(peer, command, error) : NULL;
    if (!body)
        return NULL;
    Task *task = g_new(Task, 1);
    *task = (Task){peer_ref(peer), id_new(), .started_at = now_ms()};
    json_object_set_new(body, "task_id", json_string(task->id));
    if (stock_do(peer, "bg_exec", body, wait, error))
        return task;
    release(task);
    return NULL;
}

static bool kill_task(void *pointer, Wait wait, GError **error)
{
    Task *task = pointer;
    task->doomed = true;
    task->due = 0;
    return stock_do(task->peer, "bg_kill", about(task), wait, error);
}

static bool poll_task(void *pointer, ProxyNews *news, Wait wait, GError **error)
{
    Task *task = pointer;
    wait_sleep(link_wait(task->peer->link), CLAMP(task->due - now_ms(), 0, TURN_MS));
    if (now_ms() < task->due)
        return link_check(task->peer->link, error);
    json_auto_t *answer = link_call(task->peer->link, "bg_status", about(task), wait, error);
    const char *status = json_get_string(answer, "status");
    if (!status)
        return answer &&
               fail(error, ERROR_GUEST, "runner %s gave a task no status", task->peer->name);
    news->ended = !g_str_equal(status, "running");
    news->returncode = g_str_equal(status, "killed") ? -SIGKILL : stock_returncode(answer);
    take_output(answer, task->seen, news);
    /* The runner passes over a kill that comes before it has started the process. */
    if (task->doomed && !news->ended)
        kill_task(task, wait, NULL);
    size_t size = task->seen[0] + task->seen[1];
    int64_t rest = MIN((now_ms() - task->started_at) / 8 + 1, REST_MAX_MS);
    task->due = now_ms() + MAX(rest, (int64_t)size / BYTES_A_MS * (rest > TURN_MS));
    return news->ended || size <= OUTPUT_MAX ||
           fail(
               error, ERROR_TOO_LARGE,
               "the command was killed after 16 MiB of output, all of which xbot's runner holds in "
               "memory; send it to a file");
}

const ProxyTasks stock_background = {start, poll_task, kill_task, .release = release};

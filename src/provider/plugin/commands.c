/* Commands in a plugin's sandbox: whole by "exec", or as streams by "process.start". */

#include "provider/plugin/internal.h"

typedef struct {
    const Tether *tether;
    json_t *id;
} Task;

/* For a backend that takes a line for its own shell. */
static json_t *line_of(char *const *argv)
{
    if (g_strv_length((char **)argv) == 3 && g_str_equal(argv[0], "/bin/sh") &&
        g_str_equal(argv[1], "-c"))
        return json_string(argv[2]);
    g_autoptr(GString) line = g_string_new(NULL);
    for (char *const *word = argv; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
    }
    return json_string(line->str);
}

static json_t *describe(const ProxyCommand *command)
{
    json_t *env = json_from_environment(command->env);
    /* Unless the caller has chosen one, the sandbox knows its own PATH best. */
    if (g_strcmp0(json_get_string(env, "PATH"), DEFAULT_PATH) == 0)
        json_object_del(env, "PATH");
    return json_pack("{s:o, s:o, s:o, s:s?}", "argv", json_from_strings(command->argv), "command",
                     line_of(command->argv), "env", env, "cwd",
                     *command->cwd ? command->cwd : NULL);
}

static void take_news(const json_t *answer, ProxyNews *news)
{
    const json_t *returncode = json_object_get(answer, "returncode");
    base64_take(json_object_get(answer, "stdout"), &news->output[0]);
    base64_take(json_object_get(answer, "stderr"), &news->output[1]);
    news->ended = json_is_integer(returncode);
    news->returncode = (int)CLAMP(json_integer_value(returncode), -64, 255);
    news->timed_out = json_is_true(json_object_get(answer, "timed_out"));
}

bool command_run(void *tether, const ProxyCommand *command, ProxyNews *news, Wait wait,
                 GError **error)
{
    json_t *params = describe(command);
    json_object_set_new(params, "stdin", base64_from(command->input));
    json_object_set_new(params, "timeout",
                        command->timeout ? json_real((double)command->timeout / 1000)
                                         : json_null());
    json_auto_t *answer = tether_call(tether, "exec", params, wait, error);
    if (!answer)
        return false;
    take_news(answer, news);
    return news->ended || tether_fail_answer(tether, "exec", error);
}

static Task *start_task(const Tether *tether, const ProxyCommand *command, bool keeps_stdin,
                        Wait wait, GError **error)
{
    json_t *params = describe(command);
    json_object_set_new(params, "stdin", keeps_stdin ? json_null() : base64_from(command->input));
    json_auto_t *answer = tether_ask(tether, "process.start", params, wait, error);
    Task task = {tether, json_incref(json_object_get(answer, "process"))};
    if (answer && !task.id)
        tether_fail_answer(tether, "process.start", error);
    return task.id ? g_memdup2(&task, sizeof task) : NULL;
}

static void *start_closed(void *tether, const ProxyCommand *command, Wait wait, GError **error)
{
    return start_task(tether, command, false, wait, error);
}

static void *start_open(void *tether, const ProxyCommand *command, Wait wait, GError **error)
{
    return start_task(tether, command, true, wait, error);
}

static bool poll_task(void *pointer, ProxyNews *news, Wait wait, GError **error)
{
    const Task *task = pointer;
    json_auto_t *answer = tether_ask(task->tether, "process.poll",
                                     json_pack("{s:O}", "process", task->id), wait, error);
    if (answer)
        take_news(answer, news);
    return answer != NULL;
}

static bool kill_task(void *pointer, Wait wait, GError **error)
{
    const Task *task = pointer;
    return tether_do(task->tether, "process.kill", json_pack("{s:O}", "process", task->id), wait,
                     error);
}

/* A command may take as long as it likes to read. */
static bool feed_task(void *pointer, Reader data, Wait wait, GError **error)
{
    const Task *task = pointer;
    json_auto_t *answer = tether_call(
        task->tether, "process.feed",
        json_pack("{s:O, s:o}", "process", task->id, "data", base64_from(data)), wait, error);
    return answer != NULL;
}

static void release_task(void *task)
{
    json_decref(((Task *)task)->id);
    g_free(task);
}

void commands_offer(Tether *tether)
{
    static const ProxyTasks closed = {start_closed, poll_task, kill_task, .release = release_task};
    static const ProxyTasks open = {start_open, poll_task, kill_task, feed_task,
                                    .release = release_task};
    bool streams = tether_serves(tether, "process.start");
    tether->operations.run = streams ? NULL : command_run;
    tether->operations.background = streams ? &closed : NULL;
    tether->operations.stdio = streams ? &open : NULL;
}

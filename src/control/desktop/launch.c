/* Starts a program, and waits for its window. */
#include "base/units.h"
#include "control/desktop/link.h"
#include "control/desktop/methods.h"
#include "sandbox/capture.h"

enum {
    TIMEOUT_MS = 30000,
    LOOK_EVERY_MS = 40,
    LOOK_PATIENCE_MS = 10000,
};

typedef struct {
    const ControlCall *call;
    char process[16];
    json_t *before; /* the windows */
    int64_t timeout;
} Launch;

static bool has_same(const json_t *first, const json_t *second, const char *key)
{
    return json_equal(json_object_get(first, key), json_object_get(second, key));
}

/* A program that has ended may have had another, which ran already, open a tab. */
static json_t *find_new(const json_t *windows, const json_t *before, bool ended)
{
    for (size_t i = 0; i < json_array_size(windows); i++) {
        json_t *window = json_array_get(windows, i);
        bool is_new = true;
        for (size_t k = 0; k < json_array_size(before); k++) {
            const json_t *old = json_array_get(before, k);
            is_new &=
                !has_same(window, old, "id") ||
                (ended && !(has_same(window, old, "title") && has_same(window, old, "focused")) &&
                 json_is_true(json_object_get(window, "focused")));
        }
        if (is_new)
            return window;
    }
    return NULL;
}

static bool fail_with_output(const Launch *launch, ErrorKind kind, const char *what, GError **error)
{
    g_autofree char *words = capture_log(launch->call->sandbox, launch->process,
                                         wait_at_most(launch->call->wait, LOOK_PATIENCE_MS));
    return fail(error, kind, "the program %s%s", what, words);
}

/* Leaves `*window` NULL if there is none yet. */
static bool look(const Launch *launch, json_t **window, GError **error)
{
    Sandbox *sandbox = launch->call->sandbox;
    Wait wait = wait_at_most(launch->call->wait, LOOK_PATIENCE_MS);
    g_autoptr(GPtrArray) found = process_list(sandbox, launch->process, wait, error);
    json_auto_t *windows = found ? link_windows(sandbox, wait, error) : NULL;
    if (!windows)
        return false;
    const Process *process = found->pdata[0];
    if (process->ended && process->exit.returncode != 0) {
        g_autofree char *what = g_strdup_printf("exited with status %d", process->exit.returncode);
        return fail_with_output(launch, ERROR_INVALID, what, error);
    }
    *window = json_incref(find_new(windows, launch->before, process->ended));
    return true;
}

static bool await_window(const Launch *launch, json_t **window, GError **error)
{
    for (int64_t deadline = now_ms() + launch->timeout; now_ms() < deadline;) {
        if (!wait_sleep(launch->call->wait, LOOK_EVERY_MS))
            return fail_errno(error, "the program's window was not waited for");
        if (!look(launch, window, error) || *window)
            return *window;
    }
    g_autofree char *limit = format_duration(launch->timeout);
    g_autofree char *what = g_strdup_printf("opened no window within %s", limit);
    return fail_with_output(launch, ERROR_TIMEOUT, what, error);
}

/* A window has its place and the focus only once it has been drawn. */
static bool describe_settled(const Launch *launch, json_t **window, GError **error)
{
    json_auto_t *action = json_pack("{s:O}", "launch", launch->call->arguments);
    g_autofree char *note = json_text(action);
    const ControlCall *call = launch->call;
    json_auto_t *windows =
        desktop_settle(call, note, error) ? link_windows(call->sandbox, call->wait, error) : NULL;
    for (size_t i = 0; i < json_array_size(windows); i++)
        if (has_same(json_array_get(windows, i), *window, "id"))
            json_object_update(*window, json_array_get(windows, i));
    return windows;
}

bool desktop_launch(G_GNUC_UNUSED json_t *config, const ControlCall *call, ControlResult *result,
                    GError **error)
{
    static const Field fields[] = {
        FIELD_AS("command", Command, line.shell, read_string),
        FIELD_AS("argv", Command, line.argv, read_strings),
        FIELD(Command, cwd, read_string),
        FIELD(Command, env, read_environment),
        FIELD(Command, timeout, read_duration, .min = 1, .max = PAUSE_MAX_MS),
        {0},
    };
    g_auto(Command) command = {.timeout = TIMEOUT_MS, .background = true};
    if (!fields_read(fields, call->arguments, &command, error))
        return false;
    if (!command.line.shell && !command.line.argv)
        return fail(error, ERROR_INVALID, "give \"command\" or \"argv\"");
    json_auto_t *before = link_windows(call->sandbox, call->wait, error);
    Launch launch = {call, .before = before, command.timeout};
    command.timeout = 0; /* it is the window's, and not the program's */
    g_autoptr(Execution) execution =
        before ? execution_start(call->sandbox, &command,
                                 wait_at_most(call->wait, LOOK_PATIENCE_MS), error)
               : NULL;
    if (!execution)
        return false;
    g_snprintf(launch.process, sizeof launch.process, "%u", execution_process(execution)->id);
    g_clear_pointer(&execution, execution_free);
    return await_window(&launch, &result->value, error) &&
           describe_settled(&launch, &result->value, error);
}

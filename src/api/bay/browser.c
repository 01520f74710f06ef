/* Bay's routes for the browser: one command line, or a batch of them. */

#include "api/bay/internal.h"
#include "api/bay/verbs.h"

enum {
    BATCH_MAX = 100
};

typedef struct {
    char *path, *extent;
} Shot;

static bool run_screenshot(Call *call, const void *pointer, GError **error)
{
    const Shot *shot = pointer;
    const char *path = shot->path ?: "screenshot.png";
    const Session *session = call->session;
    json_auto_t *arguments =
        json_pack("{s:s, s:b}", "format", "png", "full_page", shot->extent != NULL);
    ControlCall request = {
        &session->caller->principal, call->sandbox, "browser", "screenshot", arguments, call->wait};
    g_auto(ControlResult) picture = {0};
    if (!controls_call(session->sessions->preparer->controls, &request, &picture, error))
        return false;
    if (!picture.data)
        return fail_protocol(error);
    call_say(call, "Saved %s", path);
    return files_write(call->sandbox, (FileRequest){.path = (char *)path},
                       g_bytes_get_data(picture.data, NULL), g_bytes_get_size(picture.data),
                       call->wait, error);
}

static const Tool screenshot = {
    .name = "browser_screenshot",
    .capability = "browser",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){FIELD(Shot, path, read_string), FIELD(Shot, extent, read_string), {0}},
    .size = sizeof(Shot),
    .run = run_screenshot,
};

static json_t *perform(Visit *visit, const char *line, GError **error)
{
    const char *tool = NULL;
    json_auto_t *arguments = verbs_translate(line, &tool, error);
    if (!arguments)
        return NULL;
    Sessions *sessions = visit->sessions;
    const Caller *caller = &visit->caller;
    return unless_error(
        tool ? tools_call(sessions, caller, tool, arguments, visit->wait, error)
             : tools_call_own(sessions, caller, &screenshot, arguments, visit->wait, error),
        error);
}

/* A command that fails is a step like any other; only a refusal fails the request. */
static json_t *take_step(Visit *visit, const char *line, size_t index, GError **error)
{
    int64_t start = now_ms();
    g_autoptr(GError) failure = NULL;
    json_auto_t *result = perform(visit, line, &failure);
    if (failure &&
        (error_kind(failure) == ERROR_FORBIDDEN || error_kind(failure) == ERROR_CANCELLED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    const json_t *block = json_array_get(json_object_get(result, "content"), 0);
    return json_pack("{s:s, s:s, s:o, s:i, s:I, s:I}", "cmd", line, "stdout",
                     json_get_string(block, "text") ?: "", "stderr",
                     json_from_text(failure ? failure->message : ""), "exit_code", failure != NULL,
                     "step_index", (json_int_t)index, "duration_ms",
                     (json_int_t)(now_ms() - start));
}

static bool has_failed(const json_t *step)
{
    return json_integer_value(json_object_get(step, "exit_code")) != 0;
}

typedef struct {
    Visit visit;
    const Field *fields;
    char *cmd, **commands;
    int64_t timeout; /* seconds */
    bool stop_on_error;
} Order;

static void order_clear(Order *order)
{
    visit_clear(&order->visit);
    fields_clear(order->fields, order);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Order, order_clear)

#define ORDER_FIELDS                                                                               \
    FIELD(Order, timeout, read_integer, .min = 1, .max = 600), HISTORY_FIELDS,                     \
        {"learn", read_unused},                                                                    \
    {                                                                                              \
        "include_trace", read_unused                                                               \
    }

static bool begin(Order *order, Request *request, GError **error)
{
    Visit *visit = &order->visit;
    if (!request_read_body(request, order->fields, order, error) ||
        !visit_begin(visit, request, error))
        return false;
    visit->wait = wait_at_most(visit->wait, order->timeout * 1000);
    return json_object_get(sandbox_controls(visit->sandbox), "browser") ||
           fail(error, ERROR_UNSUPPORTED,
                "this sandbox's profile has no browser; the profile \"browser\" has one");
}

bool bay_post_browser(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(Order, cmd, read_string, .required = true), ORDER_FIELDS, {0}};
    g_auto(Order) order = {.fields = fields, .timeout = 30};
    json_auto_t *step =
        begin(&order, request, error) ? take_step(&order.visit, order.cmd, 0, error) : NULL;
    return step &&
           respond_json(request, STATUS_OK,
                        json_pack("{s:b, s:O, s:O?, s:O, s:O}", "success", !has_failed(step),
                                  "output", json_object_get(step, "stdout"), "error",
                                  has_failed(step) ? json_object_get(step, "stderr") : NULL,
                                  "exit_code", json_object_get(step, "exit_code"),
                                  "execution_time_ms", json_object_get(step, "duration_ms")));
}

bool bay_post_browser_batch(Request *request, GError **error)
{
    static const Field fields[] = {FIELD(Order, commands, read_strings, .required = true),
                                   FIELD(Order, stop_on_error, read_bool),
                                   ORDER_FIELDS,
                                   {0}};
    int64_t start = now_ms();
    g_auto(Order) order = {.fields = fields, .timeout = 60, .stop_on_error = true};
    if (!begin(&order, request, error))
        return false;
    unsigned total = g_strv_length(order.commands);
    if (total > BATCH_MAX)
        return fail(error, ERROR_TOO_LARGE, "a batch takes at most %d commands", BATCH_MAX);
    json_auto_t *steps = json_array();
    bool success = true;
    for (unsigned i = 0; i < total && (success || !order.stop_on_error); i++) {
        json_t *step = take_step(&order.visit, order.commands[i], i, error);
        if (!step)
            return false;
        success = success && !has_failed(step);
        json_array_append_new(steps, step);
    }
    return respond_json(request, STATUS_OK,
                        json_pack("{s:O, s:i, s:i, s:b, s:I}", "results", steps, "total_steps",
                                  (int)total, "completed_steps", (int)json_array_size(steps),
                                  "success", success, "duration_ms",
                                  (json_int_t)(now_ms() - start)));
}

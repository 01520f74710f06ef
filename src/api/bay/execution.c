/* Shell and Python. AstrBot parses what they print, so that comes whole or not at all, and Hutch's
 * own words go in "error". */

#include "api/bay/internal.h"
#include "tool/guard.h"
#include "tool/kernel.h"

enum {
    TIMEOUT_SECONDS = 30,
    TIMEOUT_SECONDS_MAX = 300,
};

#define WHOLE ((Capture){.head_size = BAY_TEXT_MAX})

typedef struct {
    char *code, *cwd;
    int64_t timeout; /* seconds */
    bool include_code;
} Arguments;

#define EXECUTION_FIELDS                                                                           \
    FIELD(Arguments, timeout, read_integer, .min = 1, .max = TIMEOUT_SECONDS_MAX),                 \
        FIELD(Arguments, include_code, read_bool), HISTORY_FIELDS

static int64_t timeout_of(const Arguments *arguments)
{
    return (arguments->timeout ?: TIMEOUT_SECONDS) * 1000;
}

static bool append(GString *text, const Capture *capture, GError **error)
{
    if (capture_is_cut(capture))
        return fail(error, ERROR_TOO_LARGE,
                    "it ran, and printed more than %d MiB; send such output to a file",
                    BAY_TEXT_MAX >> 20);
    g_autoptr(GString) part = capture_text(capture);
    if (part->len && text->len && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    g_string_append_len(text, part->str, (gssize)part->len);
    return true;
}

static json_t *trimmed(const GString *text)
{
    size_t start = 0, end = text->len;
    while (end && g_ascii_isspace(text->str[end - 1]))
        end--;
    while (start < end && g_ascii_isspace(text->str[start]))
        start++;
    return json_stringn_nocheck(text->str + start, end - start);
}

static void conclude(Call *call, const GString *output, const GString *problem, int64_t start)
{
    call_set(call, "success", json_boolean(!call->is_error));
    call_set(call, "output", trimmed(output));
    call_set(call, "problem", problem->len ? trimmed(problem) : json_null());
    call_set(call, "execution_time_ms", json_integer(now_ms() - start));
}

static bool run_shell(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    int64_t start = now_ms();
    Command command = {
        .line.shell = arguments->code, .cwd = arguments->cwd, .timeout = timeout_of(arguments)};
    g_auto(Result) result = {.streams = {WHOLE, WHOLE}};
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GString) problem = g_string_new(NULL);
    if (!command_check(&command, error) || !guard_session(call->session, arguments->code, error) ||
        !sandbox_run(call->sandbox, &command, NULL, &result, call->wait, error) ||
        !append(output, &result.streams[0], error) || !append(problem, &result.streams[1], error))
        return false;
    g_autofree char *how = exit_in_words(&result.exit);
    if (result.exit.timed_out || result.exit.oom_killed)
        outcome_note(problem, "%s", how);
    call->is_error = result.exit.returncode != 0;
    conclude(call, output, problem, start);
    call_set(call, "exit_code", json_integer(result.exit.timed_out ? -1 : result.exit.returncode));
    call_set(call, "command", json_from_text(arguments->include_code ? arguments->code : NULL));
    return true;
}

static const Tool shell = {
    .name = "shell",
    .capability = "shell",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD_AS("command", Arguments, code, read_string, .required = true),
            FIELD(Arguments, cwd, read_string),
            EXECUTION_FIELDS,
            {0},
        },
    .size = sizeof(Arguments),
    .run = run_shell,
};

static json_t *describe_images(const GPtrArray *images)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < images->len; i++) {
        GBytes *image = images->pdata[i];
        g_autofree char *encoded =
            g_base64_encode(g_bytes_get_data(image, NULL), g_bytes_get_size(image));
        json_array_append_new(list, json_pack("{s:s}", "image/png", encoded));
    }
    return list;
}

static void note_fate(GString *problem, const Cell *cell)
{
    g_autofree char *how = exit_in_words(&cell->result.exit);
    if (cell->timed_out)
        outcome_note(problem, "timed out, and was interrupted");
    if (cell->died)
        outcome_note(problem, "the Python kernel ended (%s), and its variables are gone", how);
    else if (cell->fresh && problem->len)
        outcome_note(problem, "this ran in a new Python kernel, with no earlier variables");
}

static bool run_python(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    int64_t start = now_ms();
    g_auto(Cell) cell = cell_new();
    Capture *streams = cell.result.streams;
    streams[0] = streams[1] = cell.value = WHOLE;
    g_autoptr(GString) output = g_string_new(NULL);
    if (!kernel_run(call, arguments->code, timeout_of(arguments), &cell, error) ||
        !append(output, &streams[0], error) || !append(output, &streams[1], error) ||
        !append(output, &cell.value, error))
        return false;
    g_autoptr(GString) problem = capture_text(&cell.traceback);
    note_fate(problem, &cell);
    call->is_error = problem->len > 0;
    conclude(call, output, problem, start);
    call_set(call, "data",
             json_pack("{s:{s:O, s:o}}", "output", "text", json_object_get(call->data, "output"),
                       "images", describe_images(cell.images)));
    call_set(call, "code", json_from_text(arguments->include_code ? arguments->code : NULL));
    return true;
}

static const Tool python = {
    .name = "python",
    .capability = "python",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters = (const Field[]){FIELD(Arguments, code, read_string, .required = true),
                                  EXECUTION_FIELDS,
                                  {0}},
    .size = sizeof(Arguments),
    .run = run_python,
};

/* In a call's data, "error" is for Hutch's own failure, which the audit log keeps whole. */
static bool execute(Request *request, const Tool *tool, GError **error)
{
    g_auto(Visit) visit = {0};
    json_t *data = visit_begin(&visit, request, error)
                       ? visit_call(&visit, tool, request_body(request, error), error)
                       : NULL;
    json_object_set(data, "error", json_object_get(data, "problem"));
    json_object_del(data, "problem");
    return respond_json(request, STATUS_OK, data);
}

bool bay_post_shell(Request *request, GError **error)
{
    return execute(request, &shell, error);
}

bool bay_post_python(Request *request, GError **error)
{
    return execute(request, &python, error);
}

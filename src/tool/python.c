#include "base/units.h"
#include "tool/kernel.h"
#include "tool/provided.h"
#include "tool/table.h"

enum {
    TIMEOUT_MS = 120 * 1000
};

typedef struct {
    char *code;
    int64_t timeout;
} Arguments;

static void add_fate(Call *call, GString *text, const Cell *cell, int64_t timeout)
{
    call_set(call, "timed_out", json_boolean(cell->timed_out));
    call_set(call, "oom_killed", json_boolean(cell->died && cell->result.exit.oom_killed));
    call_set(call, "kernel_started", json_boolean(cell->fresh));
    call_set(call, "kernel_died", json_boolean(cell->died));
    g_autofree char *limit = format_duration(timeout);
    g_autofree char *how = exit_in_words(&cell->result.exit);
    if (cell->timed_out && cell->died)
        outcome_note(text, "timed out after %s and would not be interrupted", limit);
    else if (cell->timed_out)
        outcome_note(text, "timed out after %s and was interrupted; variables are kept", limit);
    if (cell->died)
        outcome_note(text, "the Python kernel ended (%s), and its variables are gone", how);
    else if (cell->fresh)
        outcome_note(text, "this ran in a new Python kernel, with no earlier variables");
}

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    int64_t timeout = arguments->timeout ?: TIMEOUT_MS;
    if (!machine_has(sandbox_machine(call->sandbox), FEATURE_STREAMS))
        return provided_python(call, arguments->code, timeout, error);
    g_auto(Cell) cell = cell_new();
    if (!kernel_run(call, arguments->code, timeout, &cell, error))
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    outcome_add_streams(call, text, cell.result.streams);
    outcome_add(call, text, "value", text->len ? "value" : NULL, &cell.value);
    outcome_add(call, text, "traceback", NULL, &cell.traceback);
    add_fate(call, text, &cell, timeout);
    if (text->len || !cell.images->len)
        outcome_finish(call, text);
    for (unsigned i = 0; i < cell.images->len; i++) {
        GBytes *image = cell.images->pdata[i];
        call_add_image(call, "image/png", g_bytes_get_data(image, NULL), g_bytes_get_size(image));
    }
    call->is_error = cell.traceback.total || cell.timed_out || cell.died;
    return true;
}

const Tool python_tool = {
    .name = "python",
    .description =
        "Run Python code. Variables, imports and functions persist between calls. You get what it "
        "prints and the value of its last expression; matplotlib figures and PIL images come back "
        "as pictures. Top-level await works. There is no input(), and no % or ! syntax: install "
        "packages with the shell tool.",
    .capability = "python",
    .flags = TOOL_EXECUTES,
    .parameters =
        (const Field[]){
            FIELD(Arguments, code, read_string, .required = true, .help = "The code."),
            FIELD(Arguments, timeout, read_duration,
                  .help = "Seconds until it is interrupted, which keeps the variables. The "
                          "default is 120."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};

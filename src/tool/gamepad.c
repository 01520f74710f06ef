/* gamepad. Its axes are parameters of their own, which models fill in better than a table. */
#include "control/gamepad/gamepad.h"

#include "control/gamepad/protocol.h"
#include "tool/controls.h"
#include "tool/table.h"

typedef enum {
    VERB_PRESS,
    VERB_HOLD,
    VERB_RELEASE,
} Verb;

static const char *const verbs[] = {"press", "hold", "release", NULL};
static const char *const methods[] = {"action", "hold", "release"};
static const char *const axis_names[] = {"lx", "ly", "rx", "ry", "lt", "rt"};

typedef struct {
    Verb action;
    char **buttons;
    double axes[G_N_ELEMENTS(axis_names)];
    int64_t seconds; /* in milliseconds */
} Move;

/* Models send 0 for the parameters that they do not mean, so 0 leaves an axis as it is. */
static json_t *arguments_of(const Move *move)
{
    if (move->action == VERB_RELEASE)
        return json_object();
    json_t *axes = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(axis_names); i++)
        if (move->axes[i] != 0)
            json_object_set_new(axes, axis_names[i], json_real(move->axes[i]));
    bool is_timed = move->action == VERB_PRESS && move->seconds;
    return json_pack("{s:o*, s:o, s:o*}", "buttons",
                     move->buttons ? json_from_strings(move->buttons) : NULL, "axes", axes, "hold",
                     is_timed ? json_real((double)move->seconds / 1000) : NULL);
}

static void describe(Call *call, json_t *state)
{
    g_autoptr(GString) held = g_string_new(NULL);
    const json_t *buttons = json_object_get(state, "buttons");
    for (size_t i = 0; i < json_array_size(buttons); i++)
        g_string_append_printf(held, " %s", json_string_value(json_array_get(buttons, i)));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(state, "axes"), name, value)
        if (json_real_value(value) != 0)
            g_string_append_printf(held, " %s=%g", name, json_real_value(value));
    call_say(call, "Done. Held now:%s.%s", held->len ? held->str : " nothing",
             json_integer_value(json_object_get(state, "readers"))
                 ? ""
                 : " No program is reading the gamepad.");
    json_object_update(call->data, state);
}

static bool run_gamepad(Call *call, const void *pointer, GError **error)
{
    const Move *move = pointer;
    const char *name = control_of_provider(sandbox_controls(call->sandbox), &gamepad_provider);
    g_auto(ControlResult) result = {0};
    if (!call_control(call, name, methods[move->action], arguments_of(move), &result, error))
        return false;
    describe(call, result.value);
    return true;
}

#define AXIS(key, index, least, text)                                                              \
    FIELD_AS(key, Move, axes[index], read_number, .min = (least), .max = 1, .help = (text))

const Tool gamepad_tool = {
    .name = "gamepad",
    .description = "Use the Xbox gamepad that the sandbox's games read. The buttons and axes of "
                   "one call move together.",
    .capability = "gamepad",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Move, action, read_choice, .choices = verbs,
                  .help = "press, the default, lets go after `seconds`. hold lasts through later "
                          "calls, until release lets go of everything."),
            FIELD(Move, buttons, read_strings,
                  .help = "Any of a, b, x, y, lb, rb, back, start, menu, ls and rs (the sticks' "
                          "clicks), and the D-pad's left, right, up and down."),
            AXIS("lx", 0, -1, "The left stick: -1 is left, 1 is right."),
            AXIS("ly", 1, -1, "The left stick: -1 is up, 1 is down."),
            AXIS("rx", 2, -1, "The right stick: -1 is left, 1 is right."),
            AXIS("ry", 3, -1, "The right stick: -1 is up, 1 is down."),
            AXIS("lt", 4, 0, "The left trigger: 1 is fully pulled."),
            AXIS("rt", 5, 0, "The right trigger: 1 is fully pulled."),
            FIELD(Move, seconds, read_duration, .max = GAMEPAD_HOLD_MAX_MS,
                  .help = "How long a press lasts; by default, 0.2."),
            {0},
        },
    .size = sizeof(Move),
    .run = run_gamepad,
};

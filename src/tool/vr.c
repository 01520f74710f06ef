/* vr_observe and vr_step. Each shows both eyes, and says where the head and the hands are. */
#include "control/vr/vr.h"
#include "control/vr/state.h"
#include "tool/controls.h"
#include "tool/table.h"

enum {
    TIMEOUT_SECONDS = 20
};

static void add_numbers(GString *text, const json_t *device, const char *key)
{
    const json_t *numbers = json_object_get(device, key);
    g_string_append_printf(text, " %s [", key);
    for (size_t i = 0; i < json_array_size(numbers); i++)
        g_string_append_printf(text, "%s%.4g", i ? ", " : "",
                               json_number_value(json_array_get(numbers, i)));
    g_string_append_c(text, ']');
}

static void describe(Call *call, json_t *state)
{
    g_autoptr(GString) text = g_string_new("The left eye's view is on the left.");
    const char *name;
    json_t *device;
    json_object_foreach (state, name, device) {
        g_string_append_printf(text, "\n%s:", name);
        add_numbers(text, device, "position");
        add_numbers(text, device, "orientation");
    }
    call_say(call, "%s", text->str);
    call_set(call, "state", json_incref(state));
}

/* Takes over `arguments`. */
static bool show(Call *call, const char *method, json_t *arguments, GError **error)
{
    json_t *controls = sandbox_controls(call->sandbox);
    const char *name = control_of_provider(controls, &vr_provider);
    json_object_update_new(arguments, json_pack("{s:f, s:i}", "scale",
                                                vr_tool_scale(json_object_get(controls, name)),
                                                "timeout", TIMEOUT_SECONDS));
    g_auto(ControlResult) seen = {0};
    g_auto(ControlResult) state = {0};
    if (!call_control(call, name, method, arguments, &seen, error) ||
        !call_control(call, name, "state", json_object(), &state, error))
        return false;
    describe(call, state.value);
    json_object_update(call->data, seen.value);
    return call_add_media(call, &seen, error);
}

static bool run_observe(Call *call, G_GNUC_UNUSED const void *pointer, GError **error)
{
    return show(call, "observe", json_object(), error);
}

const Tool vr_observe_tool = {
    .name = "vr_observe",
    .description = "See what the VR headset shows, the left eye beside the right, and learn where "
                   "the head and the controllers are.",
    .capability = "vr",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY | TOOL_READ_ONLY,
    .parameters = (const Field[]){{0}},
    .run = run_observe,
};

typedef struct {
    json_t *head, *left, *right;
    int64_t frames;
} Move;

static bool run_step(Call *call, const void *pointer, GError **error)
{
    const Move *move = pointer;
    return show(call, "step",
                json_pack("{s:{s:O*, s:O*, s:O*}, s:o*}", "action", "head", move->head, "left",
                          move->left, "right", move->right, "frames",
                          move->frames ? json_integer(move->frames) : NULL),
                error);
}

const Tool vr_step_tool = {
    .name = "vr_step",
    .description =
        "Move the VR headset or its controllers, or set their buttons and axes, and see "
        "both eyes afterwards. What is left out keeps its value, so a button stays down "
        "until it is set to false. Positions are absolute, in metres: +X is right, +Y is up from the "
        "floor, and -Z is forward. Angles are absolute too: [yaw, pitch, roll] in degrees, where positive "
        "turns left, looks up and leans left.",
    .capability = "vr",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Move, head, read_json, .schema = head_schema,
                  .help = "The headset. It starts at [0, 1.6, 0]."),
            FIELD(Move, left, read_json, .schema = hand_schema, .help = "The left controller."),
            FIELD(Move, right, read_json, .schema = hand_schema, .help = "The right controller."),
            FIELD(Move, frames, read_integer, .min = 1, .max = VR_FRAMES_MAX,
                  .help = "How many frames the program draws before the picture; by default, 2."),
            {0},
        },
    .size = sizeof(Move),
    .run = run_step,
};

/* screenshot, mouse and keyboard. All are steps of the desktop at one scale, so a point in any of
 * their pictures means the same to the next call. */
#include "control/desktop/desktop.h"
#include "tool/controls.h"
#include "tool/table.h"

enum {
    TIMEOUT_SECONDS = 3,
    SCROLL_NOTCHES = 3,
};

static int item(const json_t *value, const char *key, size_t index)
{
    return (int)json_integer_value(json_array_get(json_object_get(value, key), index));
}

static void describe(Call *call, json_t *seen, const char *remark)
{
    bool settled = json_is_true(json_object_get(seen, "settled"));
    call_say(call, "The screen is %dx%d, and the pointer is at (%d, %d).%s%s",
             item(seen, "screen", 0), item(seen, "screen", 1), item(seen, "pointer", 0),
             item(seen, "pointer", 1), remark, settled ? "" : " The screen is still changing.");
    json_object_update(call->data, seen);
}

/* Takes over `action`. With no `remark`, the action was input, which should have changed something.
 */
static bool step(Call *call, json_t *action, const char *remark, GError **error)
{
    json_t *controls = sandbox_controls(call->sandbox);
    const char *name = control_of_provider(controls, &desktop_provider);
    json_t *arguments =
        json_pack("{s:o?, s:f, s:i}", "action", action, "scale",
                  desktop_tool_scale(json_object_get(controls, name)), "timeout", TIMEOUT_SECONDS);
    g_auto(ControlResult) result = {0};
    if (!call_control(call, name, "step", arguments, &result, error))
        return false;
    bool changed = json_is_true(json_object_get(result.value, "changed"));
    describe(call, result.value, remark ?: changed ? "" : " Nothing on it has changed.");
    return call_add_media(call, &result, error);
}

static json_t *integer_schema(void)
{
    return json_pack("{s:s}", "type", "integer");
}

typedef struct {
    int64_t x, y, width, height;
} Region;

static bool run_screenshot(Call *call, const void *pointer, GError **error)
{
    const Region *region = pointer;
    if (!region->x && !region->y && !region->width && !region->height)
        return step(call, NULL, "", error);
    if (!region->width || !region->height)
        return fail(error, ERROR_INVALID, "a region needs both a width and a height");
    return step(call,
                json_pack("{s:s, s:[i, i, i, i]}", "action", "zoom", "region", (int)region->x,
                          (int)region->y, (int)(region->x + region->width),
                          (int)(region->y + region->height)),
                " This is a close-up; give the mouse the coordinates of the whole screen.", error);
}

#define PIXELS .max = UINT16_MAX

const Tool screenshot_tool = {
    .name = "screenshot",
    .description = "See the desktop. The mouse takes its coordinates from this picture. To read "
                   "small text, give a region, which is then shown in full detail.",
    .capability = "desktop",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY | TOOL_READ_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Region, x, read_integer, PIXELS, .help = "A region's left edge."),
            FIELD(Region, y, read_integer, PIXELS, .help = "Its top edge."),
            FIELD(Region, width, read_integer, PIXELS, .help = "Its width."),
            FIELD(Region, height, read_integer, PIXELS, .help = "Its height."),
            {0},
        },
    .size = sizeof(Region),
    .run = run_screenshot,
};

typedef struct {
    int action, direction;
    json_t *x, *y, *to_x, *to_y;
    int64_t amount;
    char *modifiers;
} Mouse;

static const char *const mouse_actions[] = {"click",       "double_click", "triple_click",
                                            "right_click", "middle_click", "move",
                                            "drag",        "scroll",       NULL};
static const char *const mouse_verbs[] = {"left_click",      "double_click", "triple_click",
                                          "right_click",     "middle_click", "mouse_move",
                                          "left_click_drag", "scroll"};
static const char *const directions[] = {"down", "up", "left", "right", NULL};

static json_t *point_as_meant(json_t *x, json_t *y)
{
    return json_pack("[o, o]", scalar_as_meant(x) ?: json_incref(x),
                     scalar_as_meant(y) ?: json_incref(y));
}

static bool run_mouse(Call *call, const void *pointer, GError **error)
{
    const Mouse *mouse = pointer;
    bool drags = g_str_equal(mouse_actions[mouse->action], "drag");
    if (drags && (!mouse->to_x || !mouse->to_y))
        return fail(error, ERROR_INVALID, "a drag needs to_x and to_y");
    json_t *action = json_pack("{s:s, s:o, s:s*}", "action", mouse_verbs[mouse->action],
                               drags ? "start_coordinate" : "coordinate",
                               point_as_meant(mouse->x, mouse->y), "text", mouse->modifiers);
    if (drags)
        json_object_set_new(action, "coordinate", point_as_meant(mouse->to_x, mouse->to_y));
    if (g_str_equal(mouse_actions[mouse->action], "scroll"))
        json_object_update_new(action, json_pack("{s:s, s:i}", "scroll_direction",
                                                 directions[mouse->direction], "scroll_amount",
                                                 (int)mouse->amount ?: SCROLL_NOTCHES));
    return step(call, action, NULL, error);
}

#define COORDINATE(member, ...)                                                                    \
    FIELD(Mouse, member, read_json, .schema = integer_schema, __VA_ARGS__)

const Tool mouse_tool = {
    .name = "mouse",
    .description = "Use the mouse at a point of the desktop, and see the screen afterwards. Points "
                   "are pixels of the whole-screen pictures, from the top left corner.",
    .capability = "desktop",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Mouse, action, read_choice, .choices = mouse_actions,
                  .help = "By default, click."),
            COORDINATE(x, .required = true, .help = "Pixels from the left."),
            COORDINATE(y, .required = true, .help = "Pixels from the top."),
            COORDINATE(to_x, .help = "Where a drag ends."),
            COORDINATE(to_y, .help = "Where a drag ends."),
            FIELD(Mouse, direction, read_choice, .choices = directions,
                  .help = "Of a scroll; by default, down."),
            FIELD(Mouse, amount, read_integer, .max = 100,
                  .help = "Notches to scroll; by default, 3."),
            FIELD(Mouse, modifiers, read_string,
                  .help = "Keys to hold meanwhile, such as \"ctrl+shift\"."),
            {0},
        },
    .size = sizeof(Mouse),
    .run = run_mouse,
};

typedef struct {
    char *text, *keys;
} Keyboard;

static bool run_keyboard(Call *call, const void *pointer, GError **error)
{
    const Keyboard *keyboard = pointer;
    const char *keys = keyboard->keys && *keyboard->keys ? keyboard->keys : NULL;
    if (!keyboard->text && !keys)
        return fail(error, ERROR_INVALID, "give text to type, or keys to press");
    return step(call,
                json_pack("{s:{s:s*, s:s*}}", "keyboard", "text", keyboard->text, "keys", keys),
                NULL, error);
}

const Tool keyboard_tool = {
    .name = "keyboard",
    .description = "Type text or press keys in the window that has the focus, and see the screen "
                   "afterwards. Given both, it types first.",
    .capability = "desktop",
    .flags = TOOL_EXECUTES | TOOL_SANDBOX_ONLY,
    .parameters =
        (const Field[]){
            FIELD(Keyboard, text, read_string,
                  .help = "Text in any script. A line break presses Enter."),
            FIELD(Keyboard, keys, read_string,
                  .help =
                      "One key or chord, such as \"enter\", \"ctrl+s\", \"alt+F4\" or \"super\"."),
            {0},
        },
    .size = sizeof(Keyboard),
    .run = run_keyboard,
};

/* An action of OpenAI's computer tool: {"type": "click", "button": "left", "x": 1, "y": 2}. */
#include "control/desktop/script.h"

enum {
    PIXELS_PER_NOTCH = 100,
    SCROLL_PIXELS_MAX = SCROLL_MAX * PIXELS_PER_NOTCH,
    WAIT_MS = 1000,
};

typedef enum {
    TYPE_CLICK,
    TYPE_DOUBLE_CLICK,
    TYPE_MOVE,
    TYPE_SCROLL,
    TYPE_DRAG,
    TYPE_KEYPRESS,
    TYPE_TYPE,
    TYPE_WAIT,
    TYPE_SCREENSHOT,
} Type;

static const char *const types[] = {"click",    "double_click", "move", "scroll",     "drag",
                                    "keypress", "type",         "wait", "screenshot", NULL};

#define NEEDS(key)                                                                                 \
    {                                                                                              \
        key, .required = true                                                                      \
    }

static const Field needs[G_N_ELEMENTS(types)][3] = {
    [TYPE_CLICK] = {NEEDS("x"), NEEDS("y")}, [TYPE_DOUBLE_CLICK] = {NEEDS("x"), NEEDS("y")},
    [TYPE_MOVE] = {NEEDS("x"), NEEDS("y")},  [TYPE_SCROLL] = {NEEDS("x"), NEEDS("y")},
    [TYPE_DRAG] = {NEEDS("path")},           [TYPE_KEYPRESS] = {NEEDS("keys")},
    [TYPE_TYPE] = {NEEDS("text")},
};

static const char *const button_names[] = {"left", "wheel",   "middle", "right",
                                           "back", "forward", NULL};
static const Button buttons[] = {BUTTON_LEFT,  BUTTON_MIDDLE, BUTTON_MIDDLE,
                                 BUTTON_RIGHT, BUTTON_BACK,   BUTTON_FORWARD};

typedef struct {
    Type type;
    int button;
    Point point;
    int64_t scroll_x, scroll_y;
    GArray *path, *keys;
    char *text;
} Action;

static void action_clear(Action *action)
{
    g_clear_pointer(&action->path, g_array_unref);
    g_clear_pointer(&action->keys, g_array_unref);
    g_free(action->text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Action, action_clear)

static const Field fields[] = {
    FIELD(Action, type, read_choice, .required = true, .choices = types),
    FIELD(Action, button, read_choice, .choices = button_names),
    FIELD_AS("x", Action, point.x, read_coordinate),
    FIELD_AS("y", Action, point.y, read_coordinate),
    FIELD(Action, scroll_x, read_integer, .min = -SCROLL_PIXELS_MAX, .max = SCROLL_PIXELS_MAX),
    FIELD(Action, scroll_y, read_integer, .min = -SCROLL_PIXELS_MAX, .max = SCROLL_PIXELS_MAX),
    FIELD(Action, path, read_path),
    FIELD(Action, keys, read_chord),
    FIELD(Action, text, read_string),
    {0},
};

/* Any distance is at least a notch. */
static int64_t notches(int64_t pixels)
{
    return (pixels + (pixels < 0 ? 1 - PIXELS_PER_NOTCH : PIXELS_PER_NOTCH - 1)) / PIXELS_PER_NOTCH;
}

static void add(Script *script, const Action *action)
{
    if (action->type <= TYPE_SCROLL)
        script_add(script, INPUT_MOVE, action->point.x, action->point.y);
    if (action->type <= TYPE_DOUBLE_CLICK)
        script_click(script, buttons[action->button], action->type == TYPE_CLICK ? 1 : 2);
    else if (action->type == TYPE_SCROLL)
        script_scroll(script, notches(action->scroll_x), notches(action->scroll_y));
    else if (action->type == TYPE_DRAG)
        script_drag(script, buttons[action->button], (const Point *)action->path->data,
                    action->path->len);
    else if (action->type == TYPE_WAIT)
        script_add(script, INPUT_PAUSE, WAIT_MS, 0);
}

bool read_openai_action(Script *script, json_t *given, GError **error)
{
    g_auto(Action) action = {0};
    if (!fields_read(fields, given, &action, error))
        return false;
    if (!fields_check_required(needs[action.type], given, error))
        return fail_prefix(error, "%s: ", types[action.type]);
    if (action.type == TYPE_TYPE)
        return script_type(script, action.text, error);
    /* These models name every key in capitals. */
    uint32_t *key = action.keys && action.keys->len ? (uint32_t *)action.keys->data : NULL;
    if (key && *key >= 'A' && *key <= 'Z')
        *key += 'a' - 'A';
    script_hold(script, action.keys);
    add(script, &action);
    script_release(script, action.keys);
    return true;
}

/* The input of Anthropic's computer tool: {"action": "left_click", "coordinate": [x, y]}. */
#include "control/desktop/script.h"

typedef struct Verb Verb;

typedef struct {
    const Verb *verb;
    Point coordinate, start_coordinate;
    char *text;
    GArray *key;
    int scroll_direction;
    int64_t scroll_amount, duration, repeat;
    Rectangle region; /* as two corners */
} Action;

struct Verb {
    const char *name;
    void (*add)(Script *script, const Action *action);
    const char *needs[2]; /* keys */
    Button button;
    unsigned count;
};

static void action_clear(Action *action)
{
    g_free(action->text);
    g_clear_pointer(&action->key, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Action, action_clear)

static void add_click(Script *script, const Action *action)
{
    script_move(script, action->coordinate);
    script_click(script, action->verb->button, action->verb->count);
}

static void add_button(Script *script, const Action *action)
{
    script_move(script, action->coordinate);
    script_add(script, INPUT_BUTTON, BUTTON_LEFT, (int32_t)action->verb->count);
}

static void add_drag(Script *script, const Action *action)
{
    script_drag(script, BUTTON_LEFT, (Point[]){action->start_coordinate, action->coordinate}, 2);
}

static void add_scroll(Script *script, const Action *action)
{
    int64_t notches = action->scroll_amount * (action->scroll_direction % 2 ? 1 : -1);
    bool sideways = action->scroll_direction >= 2;
    script_move(script, action->coordinate);
    script_scroll(script, sideways ? notches : 0, sideways ? 0 : notches);
}

/* The keys are down already, and will be released. */
static void add_repeats(Script *script, const Action *action)
{
    for (int64_t i = 1; i < action->repeat; i++) {
        script_release(script, action->key);
        script_hold(script, action->key);
    }
}

static void add_pause(Script *script, const Action *action)
{
    script_add(script, INPUT_PAUSE, (int32_t)action->duration, 0);
}

static void add_zoom(Script *script, const Action *action)
{
    Rectangle corners = action->region;
    script->zoom = (Rectangle){MIN(corners.x, corners.width), MIN(corners.y, corners.height),
                               MAX(ABS(corners.width - corners.x), 1),
                               MAX(ABS(corners.height - corners.y), 1)};
}

static const Verb verbs[] = {
    {"screenshot"},
    {"cursor_position"},
    {"type", NULL, {"text"}},
    {"key", add_repeats, {"text"}},
    {"hold_key", add_pause, {"text", "duration"}},
    {"mouse_move", add_click, {"coordinate"}},
    {"left_click", add_click, .button = BUTTON_LEFT, 1},
    {"middle_click", add_click, .button = BUTTON_MIDDLE, 1},
    {"right_click", add_click, .button = BUTTON_RIGHT, 1},
    {"double_click", add_click, .button = BUTTON_LEFT, 2},
    {"triple_click", add_click, .button = BUTTON_LEFT, 3},
    {"left_mouse_down", add_button, .count = 1},
    {"left_mouse_up", add_button},
    {"left_click_drag", add_drag, {"coordinate"}},
    {"scroll", add_scroll, {"scroll_direction", "scroll_amount"}},
    {"wait", add_pause},
    {"zoom", add_zoom, {"region"}},
};

static bool read_verb(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    const char *names[G_N_ELEMENTS(verbs) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        names[i] = verbs[i].name;
    int index = 0;
    bool known = read_choice(&(Field){.choices = names}, value, &index, error);
    *(const Verb **)member = &verbs[index];
    return known;
}

static const char *const directions[] = {"up", "down", "left", "right", NULL};

static const Field fields[] = {
    FIELD_AS("action", Action, verb, read_verb, .required = true),
    FIELD(Action, coordinate, read_point),
    FIELD(Action, start_coordinate, read_point),
    FIELD(Action, text, read_string),
    FIELD(Action, key, read_chord),
    FIELD(Action, scroll_direction, read_choice, .choices = directions),
    FIELD(Action, scroll_amount, read_integer, .max = SCROLL_MAX),
    FIELD(Action, duration, read_duration, .max = PAUSE_MAX_MS),
    FIELD(Action, repeat, read_integer, .min = 1, .max = 1000),
    FIELD(Action, region, read_rectangle),
    {0},
};

bool read_anthropic_action(Script *script, json_t *given, GError **error)
{
    g_auto(Action) action = {.duration = 1000};
    if (!fields_read(fields, given, &action, error))
        return false;
    const Verb *verb = action.verb;
    for (size_t i = 0; i < G_N_ELEMENTS(verb->needs); i++)
        if (!fields_check_required((Field[]){{verb->needs[i], .required = true}, {0}}, given,
                                   error))
            return fail_prefix(error, "%s: ", verb->name);
    if (g_str_equal(verb->name, "type"))
        return script_type(script, action.text, error);
    /* In every other action, the text names keys that are down while it lasts. */
    if (action.text && *action.text && !action.key &&
        !read_chord(NULL, json_object_get(given, "text"), &action.key, error))
        return false;
    script_hold(script, action.key);
    if (verb->add)
        verb->add(script, &action);
    script_release(script, action.key);
    return true;
}

#include "control/desktop/script.h"

#include "control/desktop/keys.h"

enum {
    EVENTS_MAX = 65536,
    COORDINATE_MAX = 1000000,
    POINTS_MAX = 1000,

    /* Toolkits take a jump for no drag, and a drop that comes at once for no drop. */
    DRAG_MOVES = 8,
    DRAG_MOVE_MS = 8,
    DRAG_END_MS = 60,

    WHEEL_UP = 4,
    WHEEL_DOWN,
    WHEEL_LEFT,
    WHEEL_RIGHT,
};

void script_clear(Script *script)
{
    g_array_unref(script->events);
}

static bool fail_too_long(GError **error)
{
    return fail(error, ERROR_TOO_LARGE,
                "one call takes at most %d characters, moves and presses; split it, or paste long "
                "text from the clipboard",
                EVENTS_MAX);
}

static bool read_action(Script *script, json_t *action, GError **error)
{
    ActionReader *read = json_object_get(action, "action") ? read_anthropic_action
                         : json_object_get(action, "type") ? read_openai_action
                                                           : read_own_action;
    return read(script, action, error) &&
           (script->events->len <= EVENTS_MAX || fail_too_long(error));
}

bool script_read(Script *script, json_t *actions, GError **error)
{
    if (!json_is_array(actions) && !read_action(script, actions, error))
        return false;
    for (size_t i = 0; i < json_array_size(actions); i++)
        if (!read_action(script, json_array_get(actions, i), error))
            return fail_prefix(error, "action %zu: ", i + 1);
    return script_duration(script) <= PAUSE_MAX_MS ||
           fail(error, ERROR_TOO_LARGE, "the actions of one call wait for at most 5 minutes");
}

bool script_has_input(const Script *script)
{
    for (unsigned i = 0; i < script->events->len; i++)
        if (g_array_index(script->events, InputEvent, i).kind != INPUT_PAUSE)
            return true;
    return false;
}

int64_t script_duration(const Script *script)
{
    int64_t total = 0;
    for (unsigned i = 0; i < script->events->len; i++) {
        const InputEvent *event = &g_array_index(script->events, InputEvent, i);
        total += event->kind == INPUT_PAUSE ? event->first : 0;
    }
    return total;
}

bool read_coordinate(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    double number = 0;
    if (!read_number(&(Field){.min = -COORDINATE_MAX, .max = COORDINATE_MAX}, value, &number,
                     error))
        return false;
    *(int32_t *)member = (int32_t)(number + (number < 0 ? -0.5 : 0.5));
    return true;
}

bool read_point(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    static const Field fields[] = {
        FIELD(Point, x, read_coordinate, .required = true),
        FIELD(Point, y, read_coordinate, .required = true),
        {0},
    };
    Point *point = member;
    point->is_given = true;
    if (json_is_object(value))
        return fields_read(fields, value, point, error);
    if (json_array_size(value) != 2)
        return fail(error, ERROR_INVALID, "expected a point, as [x, y]");
    return read_coordinate(NULL, json_array_get(value, 0), &point->x, error) &&
           read_coordinate(NULL, json_array_get(value, 1), &point->y, error);
}

bool read_path(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    size_t count = json_array_size(value);
    if (count < 2 || count > POINTS_MAX)
        return fail(error, ERROR_INVALID, "expected a list of 2 to %d points", POINTS_MAX);
    GArray *path = *(GArray **)member =
        g_array_set_size(g_array_new(false, true, sizeof(Point)), count);
    for (size_t i = 0; i < count; i++)
        if (!read_point(NULL, json_array_get(value, i), &g_array_index(path, Point, i), error))
            return fail_prefix(error, "item %zu: ", i + 1);
    return true;
}

bool read_rectangle(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    Rectangle *rectangle = member;
    int32_t *parts[] = {&rectangle->x, &rectangle->y, &rectangle->width, &rectangle->height};
    if (json_array_size(value) != G_N_ELEMENTS(parts))
        return fail(error, ERROR_INVALID, "expected a list of four numbers");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!read_coordinate(NULL, json_array_get(value, i), parts[i], error))
            return false;
    return (rectangle->width > 0 && rectangle->height > 0) ||
           fail(error, ERROR_INVALID, "the region is empty");
}

bool read_chord(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    GArray *chord = *(GArray **)member = g_array_new(false, false, sizeof(uint32_t));
    json_auto_t *list = json_is_string(value) ? json_pack("[O]", value) : json_incref(value);
    g_auto(GStrv) names = NULL;
    if (!read_strings(NULL, list, &names, error))
        return false;
    for (char **name = names; *name; name++)
        if (!chord_add(chord, *name, error))
            return false;
    /* Whoever writes "Ctrl+A" means no Shift. */
    for (unsigned i = 0; chord->len > 1 && i < chord->len; i++) {
        uint32_t *keysym = &g_array_index(chord, uint32_t, i);
        *keysym += *keysym >= 'A' && *keysym <= 'Z' ? 'a' - 'A' : 0;
    }
    return true;
}

void script_add(Script *script, InputKind kind, int32_t first, int32_t second)
{
    if (script->events->len <= EVENTS_MAX)
        g_array_append_vals(script->events, &(InputEvent){kind, first, second}, 1);
}

void script_move(Script *script, Point point)
{
    if (point.is_given)
        script_add(script, INPUT_MOVE, point.x, point.y);
}

void script_click(Script *script, Button button, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        script_add(script, INPUT_BUTTON, button, true);
        script_add(script, INPUT_BUTTON, button, false);
    }
}

static void glide(Script *script, Point from, Point to, int moves)
{
    for (int i = 1; i <= moves; i++) {
        script_add(script, INPUT_PAUSE, DRAG_MOVE_MS, 0);
        if (!from.is_given)
            from = to;
        script_add(script, INPUT_MOVE, from.x + (to.x - from.x) * i / moves,
                   from.y + (to.y - from.y) * i / moves);
    }
}

void script_drag(Script *script, Button button, const Point *points, size_t count)
{
    script_move(script, points[0]);
    script_add(script, INPUT_BUTTON, button, true);
    script_add(script, INPUT_PAUSE, DRAG_END_MS, 0);
    for (size_t i = 1; i < count; i++)
        glide(script, points[i - 1], points[i], count > DRAG_MOVES ? 1 : DRAG_MOVES);
    script_add(script, INPUT_PAUSE, DRAG_END_MS, 0);
    script_add(script, INPUT_BUTTON, button, false);
}

void script_scroll(Script *script, int64_t right, int64_t down)
{
    script_click(script, (Button)(down < 0 ? WHEEL_UP : WHEEL_DOWN), ABS(down));
    script_click(script, (Button)(right < 0 ? WHEEL_LEFT : WHEEL_RIGHT), ABS(right));
}

void script_hold(Script *script, const GArray *chord)
{
    for (unsigned i = 0; chord && i < chord->len; i++)
        script_add(script, INPUT_KEY, g_array_index(chord, int32_t, i), true);
}

void script_release(Script *script, const GArray *chord)
{
    for (unsigned i = chord ? chord->len : 0; i > 0; i--)
        script_add(script, INPUT_KEY, g_array_index(chord, int32_t, i - 1), false);
}

bool script_type(Script *script, const char *text, GError **error)
{
    for (; *text; text = g_utf8_next_char(text)) {
        if (text[0] == '\r' && text[1] == '\n')
            continue;
        uint32_t keysym = keysym_typing(g_utf8_get_char(text), error);
        if (!keysym)
            return false;
        script_add(script, INPUT_TYPE, (int32_t)keysym, 0);
    }
    return true;
}

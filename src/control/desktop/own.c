/* Hutch's own actions: {"mouse": {...}, "keyboard": {...}, "wait": SECONDS}.
 *
 * The readers in these tables add to the Script that is their member. */
#include "control/desktop/script.h"

/* Keys take effect in the table's order, and not in that of the JSON. */
static bool read_in_order(const Field *field, json_t *value, void *script, GError **error)
{
    json_auto_t *ordered = json_object();
    for (const Field *each = field->fields; each->name; each++)
        json_object_set(ordered, each->name, json_object_get(value, each->name));
    return json_object_update_missing(ordered, value) == 0
               ? fields_read(field->fields, ordered, script, error)
               : fail_type("a table", value, error);
}

/* Clicks the button `min`, `max` times, at a point or with `true` where the pointer is. */
static bool add_click(const Field *field, json_t *value, void *script, GError **error)
{
    Point point = {0};
    if (!json_is_true(value) && !read_point(NULL, value, &point, error))
        return false;
    script_move(script, point);
    script_click(script, (Button)field->min, (unsigned)field->max);
    return true;
}

/* Drags with the button `min`. */
static bool add_drag(const Field *field, json_t *value, void *script, GError **error)
{
    g_autoptr(GArray) path = NULL;
    if (!read_path(NULL, value, &path, error))
        return false;
    script_drag(script, (Button)field->min, (const Point *)path->data, path->len);
    return true;
}

typedef struct {
    int64_t dx, dy;
} Notches;

static bool add_scroll(G_GNUC_UNUSED const Field *field, json_t *value, void *script,
                       GError **error)
{
    static const Field fields[] = {
        FIELD(Notches, dy, read_integer, .min = -SCROLL_MAX, .max = SCROLL_MAX),
        FIELD(Notches, dx, read_integer, .min = -SCROLL_MAX, .max = SCROLL_MAX),
        {0},
    };
    Notches notches = {0};
    if (!(json_is_object(value) ? fields_read(fields, value, &notches, error)
                                : read_integer(fields, value, &notches.dy, error)))
        return false;
    script_scroll(script, notches.dx, notches.dy);
    return true;
}

static bool add_buttons(G_GNUC_UNUSED const Field *field, json_t *value, void *script,
                        GError **error)
{
    static const Button buttons[] = {BUTTON_LEFT, BUTTON_MIDDLE, BUTTON_RIGHT, BUTTON_BACK,
                                     BUTTON_FORWARD};
    static const char *const names[] = {"left_up",    "left_down",    "middle_up", "middle_down",
                                        "right_up",   "right_down",   "back_up",   "back_down",
                                        "forward_up", "forward_down", NULL};
    json_auto_t *list = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int index = 0;
        if (!read_choice(&(Field){.choices = names}, json_array_get(list, i), &index, error))
            return false;
        script_add(script, INPUT_BUTTON, buttons[index / 2], index % 2);
    }
    return true;
}

/* Holds the keys if `min` is set, and then releases them if `max` is. */
static bool add_keys(const Field *field, json_t *value, void *script, GError **error)
{
    g_autoptr(GArray) chord = NULL;
    if (!read_chord(NULL, value, &chord, error))
        return false;
    script_hold(script, field->min > 0 ? chord : NULL);
    script_release(script, field->max > 0 ? chord : NULL);
    return true;
}

static bool add_text(G_GNUC_UNUSED const Field *field, json_t *value, void *script, GError **error)
{
    g_autofree char *text = NULL;
    return read_string(NULL, value, &text, error) && script_type(script, text, error);
}

static bool add_wait(const Field *field, json_t *value, void *script, GError **error)
{
    int64_t ms = 0;
    if (!read_duration(field, value, &ms, error))
        return false;
    script_add(script, INPUT_PAUSE, (int32_t)ms, 0);
    return true;
}

static const Field mouse_fields[] = {
    {"move", add_click},
    {"left_click", add_click, .min = BUTTON_LEFT, .max = 1},
    {"middle_click", add_click, .min = BUTTON_MIDDLE, .max = 1},
    {"right_click", add_click, .min = BUTTON_RIGHT, .max = 1},
    {"back_click", add_click, .min = BUTTON_BACK, .max = 1},
    {"forward_click", add_click, .min = BUTTON_FORWARD, .max = 1},
    {"double_click", add_click, .min = BUTTON_LEFT, .max = 2},
    {"triple_click", add_click, .min = BUTTON_LEFT, .max = 3},
    {"left_click_drag", add_drag, .min = BUTTON_LEFT},
    {"middle_click_drag", add_drag, .min = BUTTON_MIDDLE},
    {"right_click_drag", add_drag, .min = BUTTON_RIGHT},
    {"scroll", add_scroll},
    {"buttons", add_buttons},
    {0},
};

static const Field keyboard_fields[] = {
    {"keys_down", add_keys, .min = true},
    {"text", add_text},
    {"keys", add_keys, .min = true, .max = true},
    {"keys_up", add_keys, .max = true},
    {0},
};

bool read_own_action(Script *script, json_t *action, GError **error)
{
    static const Field fields[] = {
        {"mouse", read_in_order, .fields = mouse_fields},
        {"keyboard", read_in_order, .fields = keyboard_fields},
        {"wait", add_wait, .max = PAUSE_MAX_MS},
        {0},
    };
    return read_in_order(&(Field){.fields = fields}, action, script, error);
}

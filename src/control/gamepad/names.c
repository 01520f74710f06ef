#include "control/gamepad/names.h"

typedef enum {
    NAME_BUTTON = 1 << 0,
    NAME_AXIS = 1 << 1,
    NAME_NUMBERED = 1 << 2, /* an axis as a plain joystick has it: always from -1 to 1 */
} NameKind;

typedef struct {
    const char *name;
    NameKind kind;
    PadInput input;
    int32_t pressed; /* a button's value */
} Name;

static const Name names[] = {
    {"a", NAME_BUTTON, PAD_A, 1},
    {"b", NAME_BUTTON, PAD_B, 1},
    {"x", NAME_BUTTON, PAD_X, 1},
    {"y", NAME_BUTTON, PAD_Y, 1},
    {"lb", NAME_BUTTON, PAD_LB, 1},
    {"rb", NAME_BUTTON, PAD_RB, 1},
    {"back", NAME_BUTTON, PAD_BACK, 1},
    {"start", NAME_BUTTON, PAD_START, 1},
    {"menu", NAME_BUTTON, PAD_MENU, 1},
    {"ls", NAME_BUTTON, PAD_LS, 1},
    {"rs", NAME_BUTTON, PAD_RS, 1},
    {"left", NAME_BUTTON, PAD_HAT_X, -1},
    {"right", NAME_BUTTON, PAD_HAT_X, 1},
    {"up", NAME_BUTTON, PAD_HAT_Y, -1},
    {"down", NAME_BUTTON, PAD_HAT_Y, 1},
    {"lx", NAME_AXIS, PAD_LX},
    {"ly", NAME_AXIS, PAD_LY},
    {"rx", NAME_AXIS, PAD_RX},
    {"ry", NAME_AXIS, PAD_RY},
    {"lt", NAME_AXIS, PAD_LT},
    {"rt", NAME_AXIS, PAD_RT},
    {"axis0", NAME_NUMBERED, PAD_LX},
    {"axis1", NAME_NUMBERED, PAD_LY},
    {"axis2", NAME_NUMBERED, PAD_LT},
    {"axis3", NAME_NUMBERED, PAD_RX},
    {"axis4", NAME_NUMBERED, PAD_RY},
    {"axis5", NAME_NUMBERED, PAD_RT},
    {"axis6", NAME_NUMBERED, PAD_HAT_X},
    {"axis7", NAME_NUMBERED, PAD_HAT_Y},
};

static const Name *find_name(const char *word, unsigned kinds, GError **error)
{
    const char *choices[G_N_ELEMENTS(names) + 1] = {0};
    size_t count = 0;
    for (const Name *name = names; name < names + G_N_ELEMENTS(names); name++) {
        bool matches = g_ascii_strcasecmp(name->name, word) == 0;
        if (matches && !(name->kind & kinds))
            return fail_null(error, ERROR_INVALID, "\"%s\" is %s", name->name,
                             name->pressed ? "a button; give it in \"buttons\""
                                           : "an axis; give it a value, such as 1");
        if (matches)
            return name;
        if (name->kind & kinds)
            choices[count++] = name->name;
    }
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    return fail_null(error, ERROR_INVALID, "\"%.40s\" is not one of %s", word, all);
}

static bool give(Gesture *gesture, const Name *name, int32_t value, GError **error)
{
    if ((gesture->given & PAD_BIT(name->input)) && gesture->pad.values[name->input] != value)
        return fail(error, ERROR_INVALID, "\"%s\" contradicts another part of the action",
                    name->name);
    gesture->given |= PAD_BIT(name->input);
    gesture->pad.values[name->input] = value;
    return true;
}

static char **read_words(json_t *value, GError **error)
{
    json_auto_t *list = json_is_string(value) ? json_pack("[O]", value) : json_incref(value);
    g_auto(GStrv) words = NULL;
    return read_strings(NULL, list, &words, error) ? g_steal_pointer(&words) : NULL;
}

bool read_pad_buttons(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    g_auto(GStrv) words = read_words(value, error);
    for (char **word = words; word && *word; word++) {
        const Name *name = find_name(*word, NAME_BUTTON, error);
        if (!name || !give(member, name, name->pressed, error))
            return false;
    }
    return words;
}

bool read_pad_names(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    Gesture *gesture = member;
    g_auto(GStrv) words = read_words(value, error);
    *gesture = (Gesture){0};
    for (char **word = words; word && *word; word++) {
        const Name *name = find_name(*word, NAME_BUTTON | NAME_AXIS | NAME_NUMBERED, error);
        if (!name)
            return false;
        if (!give(gesture, name, name->pressed, NULL)) /* both ways of the D-pad */
            gesture->pad.values[name->input] = 0;
    }
    return words;
}

static int32_t nearest(double number)
{
    return (int32_t)(number + (number < 0 ? -0.5 : 0.5));
}

static bool read_axis(Gesture *gesture, const Name *name, json_t *value, GError **error)
{
    int32_t min = pad_inputs[name->input].min;
    int32_t max = pad_inputs[name->input].max;
    bool is_numbered = name->kind == NAME_NUMBERED;
    double number = 0;
    if (!read_number(&(Field){.min = min || is_numbered ? -1 : 0, .max = 1}, value, &number, error))
        return fail_prefix(error, "%s: ", name->name);
    if (!min && is_numbered)
        number = (number + 1) / 2;
    return give(gesture, name, nearest(number * (number < 0 ? -min : max)), error);
}

bool read_pad_axes(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_object(value))
        return fail_type("a table such as {\"lx\": -1}", value, error);
    const char *word;
    json_t *number;
    json_object_foreach (value, word, number) {
        const Name *name = find_name(word, NAME_AXIS | NAME_NUMBERED, error);
        if (!name || !read_axis(member, name, number, error))
            return false;
    }
    return true;
}

/* With no more digits than the input can tell apart, so that 0.3 comes back as 0.3. */
static double fraction_of(PadInput input, int32_t raw)
{
    int32_t min = pad_inputs[input].min;
    int32_t max = pad_inputs[input].max;
    double steps = max == TRIGGER_MAX ? 100 : 10000;
    int32_t value = CLAMP(raw, min, max);
    return nearest(steps * value / (value < 0 ? -min : max)) / steps;
}

json_t *pad_report_to_json(const PadReport *report)
{
    json_t *buttons = json_array();
    json_t *axes = json_object();
    for (const Name *name = names; name < names + G_N_ELEMENTS(names); name++) {
        int32_t value = report->pad.values[name->input];
        if (name->kind == NAME_BUTTON && value == name->pressed)
            json_array_append_new(buttons, json_string(name->name));
        if (name->kind == NAME_AXIS)
            json_object_set_new(axes, name->name, json_real(fraction_of(name->input, value)));
    }
    return json_pack("{s:o, s:o, s:I}", "buttons", buttons, "axes", axes, "readers",
                     (json_int_t)report->readers);
}

/* `hutch desktop`. */
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/actions.h"
#include "cli/control.h"
#include "cli/report.h"

typedef struct DesktopVerb DesktopVerb;

/* Makes the method's arguments from the words after the verb. */
typedef json_t *Composer(const DesktopVerb *verb, const char *const *words, GError **error);

struct DesktopVerb {
    Verb usage;
    const char *method;
    Composer *compose;
    const char *key;
    void (*report)(const Invocation *invocation, const json_t *result);
};

static json_t *number_from(const char *word, GError **error)
{
    gint64 number = 0;
    if (!g_ascii_string_to_signed(word, 10, INT32_MIN, UINT32_MAX, &number, NULL))
        return fail_null(error, ERROR_INVALID, "\"%s\" is not a whole number", word);
    return json_integer(number);
}

static json_t *points_from(const char *const *words, GError **error)
{
    json_auto_t *points = json_array();
    for (; words[0]; words += 2) {
        if (!words[1])
            return fail_null(error, ERROR_INVALID, "the last point has an X and no Y");
        json_auto_t *x = number_from(words[0], error);
        json_auto_t *y = x ? number_from(words[1], error) : NULL;
        if (!y)
            return NULL;
        json_array_append_new(points, json_pack("[O, O]", x, y));
    }
    return g_steal_pointer(&points);
}

static json_t *compose_mouse(const DesktopVerb *verb, const char *const *words, GError **error)
{
    json_auto_t *points = points_from(words, error);
    json_t *value = verb->usage.most > 2 ? points : json_array_get(points, 0);
    return points ? json_pack("{s:{s:{s:O}}}", "action", "mouse", verb->key, value) : NULL;
}

static json_t *compose_scroll(G_GNUC_UNUSED const DesktopVerb *verb, const char *const *words,
                              GError **error)
{
    json_t *notches = number_from(words[1] ?: "3", error);
    return notches ? json_pack("{s:{s:s, s:s, s:o}}", "action", "action", "scroll",
                               "scroll_direction", words[0], "scroll_amount", notches)
                   : NULL;
}

static json_t *compose_keyboard(const DesktopVerb *verb, const char *const *words,
                                G_GNUC_UNUSED GError **error)
{
    json_t *actions = json_array();
    for (; *words; words++)
        json_array_append_new(actions, json_pack("{s:{s:s}}", "keyboard", verb->key, *words));
    return json_pack("{s:o}", "action", actions);
}

static json_t *compose_step(G_GNUC_UNUSED const DesktopVerb *verb, const char *const *words,
                            GError **error)
{
    json_error_t problem;
    json_t *action = json_loads(words[0], JSON_REJECT_DUPLICATES, &problem);
    return action
               ? json_pack("{s:o}", "action", action)
               : fail_null(error, ERROR_INVALID, "the action is not valid JSON: %s", problem.text);
}

static json_t *compose_text(const DesktopVerb *verb, const char *const *words,
                            G_GNUC_UNUSED GError **error)
{
    return json_pack("{s:s}", verb->key, words[0]);
}

static json_t *compose_words(const DesktopVerb *verb, const char *const *words,
                             G_GNUC_UNUSED GError **error)
{
    return json_pack("{s:o}", verb->key, json_from_strings((char *const *)words));
}

static json_t *compose_number(const DesktopVerb *verb, const char *const *words, GError **error)
{
    json_t *number = number_from(words[0], error);
    return number ? json_pack("{s:o}", verb->key, number) : NULL;
}

static const Column window_columns[] = {
    {"ID", cell_text, "id"},
    {"APPLICATION", cell_text, "application"},
    {"X", cell_text, "x"},
    {"Y", cell_text, "y"},
    {"WIDTH", cell_text, "width"},
    {"HEIGHT", cell_text, "height"},
    {"FOCUSED", cell_text, "focused"},
    {"TITLE", cell_text, "title"},
    {NULL},
};

static void report_windows(const Invocation *invocation, const json_t *windows)
{
    report_rows(invocation, window_columns, windows);
}

static void report_window(const Invocation *invocation, const json_t *window)
{
    json_auto_t *windows = json_pack("[O]", window);
    report_windows(invocation, windows);
}

static void report_view(const Invocation *invocation, const json_t *view)
{
    static const Column lines[] = {
        {"host", cell_text, "host"},
        {"port", cell_text, "port"},
        {"password", cell_text, "password"},
        {NULL},
    };
    report_record(invocation, lines, view);
}

/* A guest chose the text, so a terminal gets its control characters escaped. */
static void report_text(const Invocation *invocation, const json_t *text)
{
    g_autofree char *escaped = text_escape(json_string_value(text), "\n\t");
    if (invocation->values[OPTION_JSON])
        print_json(text);
    else if (isatty(STDOUT_FILENO))
        puts(escaped);
    else
        fwrite(json_string_value(text), 1, json_string_length(text), stdout);
}

static const DesktopVerb verbs[] = {
    {{"screenshot", "[FILE]", 0, 1}, "screenshot"},
    {{"step", "ACTION [FILE]", 1, 2}, "step", compose_step},
    {{"move", "X Y", 2, 2}, "action", compose_mouse, "move"},
    {{"click", "X Y", 2, 2}, "action", compose_mouse, "left_click"},
    {{"double-click", "X Y", 2, 2}, "action", compose_mouse, "double_click"},
    {{"right-click", "X Y", 2, 2}, "action", compose_mouse, "right_click"},
    {{"drag", "X Y X Y...", 4, SIZE_MAX}, "action", compose_mouse, "left_click_drag"},
    {{"scroll", "up|down|left|right [NOTCHES]", 1, 2}, "action", compose_scroll},
    {{"type", "TEXT", 1, 1}, "action", compose_keyboard, "text"},
    {{"press", "KEYS...", 1, SIZE_MAX}, "action", compose_keyboard, "keys"},
    {{"get-clipboard", "", 0, 0}, "get_clipboard", .report = report_text},
    {{"set-clipboard", "TEXT", 1, 1}, "set_clipboard", compose_text, "text"},
    {{"windows", "", 0, 0}, "windows", .report = report_windows},
    {{"focus", "WINDOW", 1, 1}, "focus", compose_number, "window"},
    {{"launch", "[--] PROGRAM [ARGUMENT...]", 1, SIZE_MAX},
     "launch",
     compose_words,
     "argv",
     report_window},
    {{"record", "FOLDER", 1, 1}, "start_recording", compose_text, "folder"},
    {{"stop-recording", "", 0, 0}, "stop_recording"},
    {{"vnc", "", 0, 0}, "vnc", .report = report_view},
};

const Verbs desktop_verbs = VERBS("desktop ID", verbs);

bool do_desktop(Invocation *invocation, GError **error)
{
    const DesktopVerb *verb = verb_find(&desktop_verbs, invocation, error);
    if (!verb)
        return false;
    const char *const *words = invocation->operands + 2;
    json_auto_t *arguments = verb->compose ? verb->compose(verb, words, error) : json_object();
    if (!arguments)
        return false;
    json_object_update_new(arguments, invocation_body(invocation, WITH(SCALE) | WITH(REGION)));
    const char *file =
        g_str_has_suffix(verb->usage.operands, "[FILE]") ? words[verb->usage.least] : NULL;
    if (names_jpeg(file))
        json_object_set_new(arguments, "format", json_string("jpeg"));
    json_auto_t *result =
        control_request(invocation, "desktop", verb->method, arguments, file, error);
    if (result && verb->report)
        verb->report(invocation, result);
    return result != NULL;
}

json_t *value_scale(const char *text, GError **error)
{
    char *end = NULL;
    double scale = g_ascii_strtod(text, &end);
    return !*end && scale > 0 && scale <= 1
               ? json_real(scale)
               : fail_null(error, ERROR_INVALID,
                           "\"%s\" is not a number above 0 and up to 1, such as 0.5", text);
}

json_t *value_region(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    json_auto_t *region = json_array();
    for (char **part = parts; *part; part++)
        if (json_array_append_new(region, number_from(g_strstrip(*part), error)) < 0)
            return NULL;
    return g_steal_pointer(&region);
}

json_t *value_resolution(const char *text, G_GNUC_UNUSED GError **error)
{
    return json_pack("{s:{s:s}}", "desktop", "resolution", text);
}

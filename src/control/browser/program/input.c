#include "control/browser/program/element.h"
#include "control/browser/program/keyboard.h"
#include "control/browser/program/methods.h"

const char *const button_names[] = {"left", "right", "middle", NULL};

typedef struct {
    double x, y;
} Point;

static bool fail_at(const Arguments *arguments, GError **error)
{
    return fail_prefix(error, "%.200s: ", arguments->target);
}

/* Runs an action of page.js on the target, which is first scrolled into view if it has a box. */
static json_t *run_on_target(Tab *tab, const Arguments *arguments, const char *action,
                             json_t *argument, GError **error)
{
    json_auto_t *owned = argument;
    g_autofree char *object = element_find(tab, arguments->target, error);
    if (object)
        tab_tell(tab, "DOM.scrollIntoViewIfNeeded", json_pack("{s:s}", "objectId", object));
    json_t *result = object ? element_run(tab, object, action, json_incref(owned), error) : NULL;
    if (!result)
        fail_at(arguments, error);
    return result;
}

/* A quad is four corners, clockwise from the top left. */
static bool find_middle(const json_t *quad, Point *middle)
{
    Point first = {json_number_value(json_array_get(quad, 0)),
                   json_number_value(json_array_get(quad, 1))};
    Point third = {json_number_value(json_array_get(quad, 4)),
                   json_number_value(json_array_get(quad, 5))};
    *middle = (Point){(first.x + third.x) / 2, (first.y + third.y) / 2};
    return middle->x >= 0 && middle->y >= 0 && ABS(third.x - first.x) >= 1 &&
           ABS(third.y - first.y) >= 1;
}

/* Only Chromium knows where a frame of another origin lies on the page. */
static bool aim(Tab *tab, const Arguments *arguments, const char *action, Point *point,
                GError **error)
{
    json_auto_t *node = run_on_target(tab, arguments, action, NULL, error);
    if (!node)
        return false;
    json_auto_t *reply = tab_ask(tab, "DOM.getContentQuads",
                                 json_pack("{s:s}", "objectId", text_at(node, "objectId")), error);
    const json_t *quads = value_at(reply, "quads");
    for (size_t i = 0; i < json_array_size(quads); i++)
        if (find_middle(json_array_get(quads, i), point))
            return true;
    if (reply)
        error_set(error, ERROR_CONFLICT, "it is not visible");
    return fail_at(arguments, error);
}

static bool send_mouse(Tab *tab, const char *type, Point point, const char *button, int count,
                       GError **error)
{
    return tab_do(tab, "Input.dispatchMouseEvent",
                  json_pack("{s:s, s:f, s:f, s:s, s:i}", "type", type, "x", point.x, "y", point.y,
                            "button", button, "clickCount", count),
                  error);
}

bool do_hover(Tab *tab, const Arguments *arguments, GError **error)
{
    Point point;
    return aim(tab, arguments, "aim", &point, error) &&
           send_mouse(tab, "mouseMoved", point, "none", 0, error);
}

bool do_click(Tab *tab, const Arguments *arguments, GError **error)
{
    const char *button = button_names[arguments->button];
    Point point;
    bool done = aim(tab, arguments, "aimToClick", &point, error) &&
                send_mouse(tab, "mouseMoved", point, "none", 0, error);
    for (int count = 1; done && count <= MAX(arguments->count, 1); count++)
        done = send_mouse(tab, "mousePressed", point, button, count, error) &&
               send_mouse(tab, "mouseReleased", point, button, count, error);
    return done;
}

static bool type_over(Tab *tab, const char *text, GError **error)
{
    return *text ? tab_do(tab, "Input.insertText", json_pack("{s:s}", "text", text), error)
                 : keyboard_press(tab, "Delete", error);
}

bool do_fill(Tab *tab, const Arguments *arguments, GError **error)
{
    json_auto_t *types = run_on_target(tab, arguments, "fill", json_string(arguments->text), error);
    return types &&
           (!json_is_true(value_at(types, "value")) || type_over(tab, arguments->text, error)) &&
           (!arguments->submit || keyboard_press(tab, "Enter", error));
}

bool do_select(Tab *tab, const Arguments *arguments, GError **error)
{
    json_auto_t *done =
        run_on_target(tab, arguments, "select", json_from_strings(arguments->values), error);
    return done;
}

bool do_press(Tab *tab, const Arguments *arguments, GError **error)
{
    json_auto_t *focused =
        arguments->target ? run_on_target(tab, arguments, "focus", NULL, error) : json_true();
    return focused && keyboard_press(tab, arguments->keys, error);
}

bool do_upload(Tab *tab, const Arguments *arguments, GError **error)
{
    json_auto_t *files = json_array();
    for (char **name = arguments->values; *name; name++) {
        g_autofree char *path = g_canonicalize_filename(*name, NULL);
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return fail(error, ERROR_NOT_FOUND, "the sandbox has no file %s", path);
        json_array_append_new(files, json_from_text(path));
    }
    json_auto_t *input = run_on_target(tab, arguments, "fileInput",
                                       json_integer((json_int_t)json_array_size(files)), error);
    return input &&
           tab_do(tab, "DOM.setFileInputFiles",
                  json_pack("{s:s, s:O}", "objectId", text_at(input, "objectId"), "files", files),
                  error);
}

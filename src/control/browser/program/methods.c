#include "control/browser/program/methods.h"

#include "base/fields.h"
#include "control/browser/program/element.h"
#include "control/browser/program/events.h"

typedef struct {
    const char *name;
    const Field *parameters;
    Action *action;
    Query *query;
    bool starts_anew; /* it makes sense even if the tabs have been lost */
} Method;

#define ARGUMENT(member, reader, ...) FIELD(Arguments, member, reader, __VA_ARGS__)
#define NEEDED(member) ARGUMENT(member, read_string, .required = true)
#define LIST(key) FIELD_AS(key, Arguments, values, read_strings, .required = true)
#define TAB(...) ARGUMENT(tab, read_integer, .min = 1, .max = INT_MAX, __VA_ARGS__)
#define DIALOGS ARGUMENT(accept, read_bool), ARGUMENT(answer, read_string)
#define TAKES(...) ((const Field[]){DIALOGS, __VA_ARGS__})
#define ACTION(...) TAKES(ARGUMENT(outline, read_bool), __VA_ARGS__)

static const Method methods[] = {
    {"navigate", ACTION(NEEDED(url), {0}), do_navigate, .starts_anew = true},
    {"back", ACTION({0}), do_back},
    {"forward", ACTION({0}), do_forward},
    {"reload", ACTION({0}), do_reload},
    {"wait", ACTION(NEEDED(text), {0}), do_wait},
    {"click",
     ACTION(NEEDED(target), ARGUMENT(button, read_choice, .choices = button_names),
            ARGUMENT(count, read_integer, .min = 1, .max = 3), {0}),
     do_click},
    {"hover", ACTION(NEEDED(target), {0}), do_hover},
    {"fill", ACTION(NEEDED(target), NEEDED(text), ARGUMENT(submit, read_bool), {0}), do_fill},
    {"select", ACTION(NEEDED(target), LIST("options"), {0}), do_select},
    {"press", ACTION(NEEDED(keys), ARGUMENT(target, read_string), {0}), do_press},
    {"upload", ACTION(NEEDED(target), LIST("paths"), {0}), do_upload},
    {"open_tab", ACTION(ARGUMENT(url, read_string), {0}), do_open_tab, .starts_anew = true},
    {"switch_tab", ACTION(TAB(.required = true), {0}), do_switch_tab},
    {"close_tab", ACTION(TAB(), {0}), do_close_tab},
    {"page", ACTION({0}), .query = get_page},
    {"outline", TAKES({0}), .query = get_outline},
    {"tabs", TAKES({0}), .query = get_tabs},
    {"evaluate", TAKES(NEEDED(script), {0}), .query = get_value},
    {"screenshot",
     TAKES(ARGUMENT(full_page, read_bool), ARGUMENT(format, read_choice, .choices = format_names),
           ARGUMENT(quality, read_integer, .min = 1, .max = 100),
           ARGUMENT(max_height, read_integer, .min = 1, .max = 16384), {0}),
     .query = get_screenshot},
};

static const Method *find_method(json_t *name, GError **error)
{
    const char *names[G_N_ELEMENTS(methods) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        names[i] = methods[i].name;
    int index = 0;
    g_autoptr(GError) failure = NULL;
    if (read_choice(&(Field){.choices = names}, name, &index, &failure))
        return &methods[index];
    return fail_null(error, ERROR_NOT_FOUND, "the browser has no such method: %s",
                     failure->message);
}

static bool tell_of_crash(Browser *browser, const Method *method, GError **error)
{
    if (!browser->crash)
        return true;
    if (!method->starts_anew)
        return browser_check(browser, error);
    g_autofree char *crash = g_steal_pointer(&browser->crash);
    return browser_note(browser, "crash",
                        "The browser had crashed (%s) and lost its tabs, and was started again.",
                        crash);
}

static bool act(Browser *browser, const Method *method, const Arguments *arguments, Answer *answer,
                GError **error)
{
    if (!method->action(browser->current, arguments, error) || !events_settle(browser, error))
        return false;
    browser->visit->wait.deadline = now_ms() + browser->visit->timeout;
    return browser_prepare(browser, error) && get_page(browser->current, arguments, answer, error);
}

static bool visit(Browser *browser, const Method *method, const Arguments *arguments,
                  Answer *answer, GError **error)
{
    if (!tell_of_crash(browser, method, error))
        return false;
    events_begin(browser);
    bool done = browser_prepare(browser, error) &&
                (method->action ? act(browser, method, arguments, answer, error)
                                : method->query(browser->current, arguments, answer, error));
    if (browser->visit->unanswered)
        browser_recover(browser);
    if (browser->current)
        elements_release(browser->current);
    return done;
}

static void configure(Browser *browser, const json_t *request)
{
    browser->width = number_at(request, "width");
    browser->height = number_at(request, "height");
    browser->folder =
        browser->folder ?: g_canonicalize_filename(text_at(request, "downloads"), NULL);
}

bool methods_serve(Browser *browser, json_t *request, int client, Answer *answer, GError **error)
{
    const Method *method = find_method(json_object_get(request, "method") ?: json_null(), error);
    if (!method)
        return false;
    Arguments arguments = {0};
    bool done = fields_read(method->parameters, value_at(request, "arguments") ?: json_null(),
                            &arguments, error);
    if (done) {
        int64_t timeout = number_at(request, "timeout");
        Visit this = {{now_ms() + timeout, client},
                      timeout,
                      arguments.accept || arguments.answer,
                      arguments.answer};
        configure(browser, request);
        browser->visit = &this;
        done = visit(browser, method, &arguments, answer, error);
        browser->visit = NULL;
    }
    fields_clear(method->parameters, &arguments);
    return done;
}

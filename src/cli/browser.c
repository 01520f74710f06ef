/* `hutch browser`. */
#include <stdio.h>

#include "base/text.h"
#include "cli/actions.h"
#include "cli/control.h"
#include "cli/report.h"

typedef void Reporter(const Invocation *invocation, const json_t *result);

typedef struct {
    Verb usage;
    const char *method;
    const char *keys[2]; /* of the operands; where `most` is more, the second takes a list */
    Reporter *report;    /* NULL for an action, which gives the page */
} BrowserVerb;

static void report_outline(G_GNUC_UNUSED const Invocation *invocation, const json_t *outline)
{
    g_autofree char *escaped = text_escape(json_string_value(outline) ?: "", "\n");
    fputs(escaped, stdout);
}

static void report_page(const Invocation *invocation, const json_t *page)
{
    const json_t *events = json_object_get(page, "events");
    for (size_t i = 0; i < json_array_size(events); i++)
        print_notice("%s", json_get_string(json_array_get(events, i), "message") ?: "");
    print_line("%s  %s", json_get_string(page, "url") ?: "", json_get_string(page, "title") ?: "");
    report_outline(invocation, json_object_get(page, "outline"));
}

static void report_tabs(const Invocation *invocation, const json_t *tabs)
{
    static const Column columns[] = {
        {"TAB", cell_text, "tab"},
        {"CURRENT", cell_text, "current"},
        {"TITLE", cell_text, "title"},
        {"URL", cell_text, "url"},
        {NULL},
    };
    report_rows(invocation, columns, tabs);
}

static void report_value(G_GNUC_UNUSED const Invocation *invocation, const json_t *value)
{
    print_json(value);
}

static const BrowserVerb verbs[] = {
    {{"navigate", "URL", 1, 1}, "navigate", {"url"}},
    {{"back", "", 0, 0}, "back"},
    {{"forward", "", 0, 0}, "forward"},
    {{"reload", "", 0, 0}, "reload"},
    {{"outline", "", 0, 0}, "page"},
    {{"wait", "TEXT", 1, 1}, "wait", {"text"}},
    {{"click", "TARGET", 1, 1}, "click", {"target"}},
    {{"hover", "TARGET", 1, 1}, "hover", {"target"}},
    {{"fill", "TARGET TEXT", 2, 2}, "fill", {"target", "text"}},
    {{"select", "TARGET OPTION...", 2, SIZE_MAX}, "select", {"target", "options"}},
    {{"upload", "TARGET PATH...", 2, SIZE_MAX}, "upload", {"target", "paths"}},
    {{"press", "KEYS [TARGET]", 1, 2}, "press", {"keys", "target"}},
    {{"evaluate", "SCRIPT", 1, 1}, "evaluate", {"script"}, report_value},
    {{"tabs", "", 0, 0}, "tabs", .report = report_tabs},
    {{"open-tab", "[URL]", 0, 1}, "open_tab", {"url"}},
    {{"switch-tab", "TAB", 1, 1}, "switch_tab", {"tab"}},
    {{"close-tab", "[TAB]", 0, 1}, "close_tab", {"tab"}},
    {{"screenshot", "[FILE]", 0, 1}, "screenshot"},
};

const Verbs browser_verbs = VERBS("browser ID", verbs);

/* A tab that is no number goes as it is, for the browser to refuse. */
static json_t *value_of(const BrowserVerb *verb, size_t index, const char *const *words)
{
    gint64 number = 0;
    if (index == 1 && verb->usage.most > 2)
        return json_from_strings((char *const *)words + 1);
    if (g_str_equal(verb->keys[index], "tab") &&
        g_ascii_string_to_signed(words[index], 10, 0, INT_MAX, &number, NULL))
        return json_integer(number);
    return json_from_text(words[index]);
}

bool do_browser(Invocation *invocation, GError **error)
{
    const BrowserVerb *verb = verb_find(&browser_verbs, invocation, error);
    if (!verb)
        return false;
    const char *const *words = invocation->operands + 2;
    json_auto_t *arguments = invocation_body(invocation, BROWSER_OPTIONS);
    for (size_t i = 0; i < G_N_ELEMENTS(verb->keys) && verb->keys[i] && words[i]; i++)
        json_object_set_new(arguments, verb->keys[i], value_of(verb, i, words));
    bool pictures = g_str_equal(verb->method, "screenshot");
    if (pictures && names_jpeg(words[0]))
        json_object_set_new(arguments, "format", json_string("jpeg"));
    if (!pictures && !verb->report)
        json_object_set_new(arguments, "outline", json_true());
    json_auto_t *result = control_request(invocation, "browser", verb->method, arguments,
                                          pictures ? words[0] : NULL, error);
    Reporter *report = invocation->values[OPTION_JSON] ? report_value : verb->report ?: report_page;
    if (result && !pictures)
        report(invocation, result);
    return result != NULL;
}

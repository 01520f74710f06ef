#include "control/browser/program/downloads.h"
#include "control/browser/program/element.h"
#include "control/browser/program/methods.h"
#include "control/browser/program/outline.h"
#include "control/browser/program/tabs.h"

enum {
    PICTURE_SIDE_MAX = 16384,
    JPEG_QUALITY = 80,
};

const char *const format_names[] = {"png", "jpeg", NULL};

bool get_outline(Tab *tab, G_GNUC_UNUSED const Arguments *arguments, Answer *answer, GError **error)
{
    g_autofree char *outline = outline_of(tab, error);
    return outline && (answer->value = json_from_text(outline));
}

bool get_page(Tab *tab, const Arguments *arguments, Answer *answer, GError **error)
{
    Browser *browser = tab->browser;
    g_autofree char *outline = NULL;
    if ((arguments->outline && !(outline = outline_of(tab, error))) ||
        !(answer->value = tab_describe(tab, error)))
        return false;
    downloads_note(browser);
    json_object_update_new(answer->value,
                           json_pack("{s:o, s:b, s:o, s:o}", "status",
                                     tab->status ? json_integer(tab->status) : json_null(),
                                     "loading", tab->loading_by != 0, "events", browser->events,
                                     "outline", json_from_text(outline)));
    browser->events = json_array();
    return true;
}

bool get_tabs(Tab *tab, G_GNUC_UNUSED const Arguments *arguments, Answer *answer, GError **error)
{
    const GPtrArray *tabs = tab->browser->tabs;
    answer->value = json_array();
    for (unsigned i = 0; i < tabs->len; i++) {
        Tab *each = tabs->pdata[i];
        g_autoptr(GError) failure = NULL;
        json_t *described = each->closed ? NULL : tab_describe(each, &failure);
        if (failure && !is_refusal(&failure, error))
            return false;
        if (described) {
            json_object_set_new(described, "current", json_boolean(each == tab));
            json_array_append_new(answer->value, described);
        }
    }
    return true;
}

bool get_value(Tab *tab, const Arguments *arguments, Answer *answer, GError **error)
{
    return (answer->value = page_evaluate(tab, arguments->script, error));
}

static bool cover_page(Tab *tab, int most, json_t *parameters, bool *is_cut, GError **error)
{
    json_auto_t *metrics = tab_ask(tab, "Page.getLayoutMetrics", NULL, error);
    int width = number_at(metrics, "cssContentSize.width");
    int height = number_at(metrics, "cssContentSize.height");
    int widest = 2 * number_at(metrics, "cssLayoutViewport.clientWidth");
    *is_cut = width > widest || height > most;
    json_object_update_new(parameters,
                           json_pack("{s:b, s:{s:i, s:i, s:i, s:i, s:i}}", "captureBeyondViewport",
                                     true, "clip", "x", 0, "y", 0, "width", MIN(width, widest),
                                     "height", MIN(height, most), "scale", 1));
    return metrics;
}

bool get_screenshot(Tab *tab, const Arguments *arguments, Answer *answer, GError **error)
{
    json_auto_t *parameters = json_pack("{s:s, s:i}", "format", format_names[arguments->format],
                                        "quality", (int)arguments->quality ?: JPEG_QUALITY);
    bool is_cut = false;
    if (arguments->full_page && !cover_page(tab, (int)arguments->max_height ?: PICTURE_SIDE_MAX,
                                            parameters, &is_cut, error))
        return false;
    tab_show(tab);
    json_auto_t *reply = tab_ask(tab, "Page.captureScreenshot", json_incref(parameters), error);
    if (!reply)
        return false;
    size_t size = 0;
    void *data = g_base64_decode(text_at(reply, "data"), &size);
    *answer = (Answer){json_pack("{s:b}", "truncated", is_cut), g_bytes_new_take(data, size)};
    return true;
}

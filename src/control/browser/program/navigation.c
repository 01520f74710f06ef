#include "control/browser/program/events.h"
#include "control/browser/program/methods.h"
#include "control/browser/program/outline.h"
#include "control/browser/program/tabs.h"

enum {
    WAIT_POLL_MS = 100,
    LAST_LOOK_MS = 5000,
};

/* As an address bar takes it: "example.com" and "localhost:8000" have no scheme. */
static char *complete_url(const char *typed)
{
    g_autofree char *url = g_strstrip(g_strdup(typed));
    if (*url == '/')
        return g_filename_to_uri(url, NULL, NULL);
    const char *scheme = g_uri_peek_scheme(url);
    size_t host = strcspn(url, ":/?#");
    size_t digits = url[host] == ':' ? strspn(url + host + 1, G_CSET_DIGITS) : 0;
    bool has_port = digits && strchr("/?#", url[host + 1 + digits]);
    if (scheme && !has_port)
        return g_steal_pointer(&url);
    bool is_plain = has_port ||
                    (host == strlen("localhost") && g_str_has_prefix(url, "localhost")) ||
                    *url == '[' || strspn(url, G_CSET_DIGITS ".") == host;
    return g_strconcat(is_plain ? "http://" : "https://", url, NULL);
}

/* A crashed page comes back with its next navigation. */
static Tab *revived(Tab *tab)
{
    tab->crashed = false;
    return tab;
}

bool do_navigate(Tab *tab, const Arguments *arguments, GError **error)
{
    /* A download or a 204, and an error status with no page. */
    static const char *const harmless[] = {"", "net::ERR_ABORTED",
                                           "net::ERR_HTTP_RESPONSE_CODE_FAILURE", NULL};
    g_autofree char *url = complete_url(arguments->url);
    g_autoptr(GError) failure = NULL;
    json_auto_t *reply =
        tab_ask(revived(tab), "Page.navigate", json_pack("{s:s}", "url", url), &failure);
    if (!reply)
        return is_refusal(&failure, error) &&
               fail(error, ERROR_INVALID, "cannot open \"%.200s\": %s", arguments->url,
                    failure->message);
    const char *problem = text_at(reply, "errorText");
    return g_strv_contains(harmless, problem) ||
           (events_settle(tab->browser, error) &&
            fail(error, ERROR_CONFLICT, "cannot open %.200s: %s", url, problem));
}

static bool travel(Tab *tab, int step, GError **error)
{
    json_auto_t *history = tab_ask(revived(tab), "Page.getNavigationHistory", NULL, error);
    if (!history)
        return false;
    int index = number_at(history, "currentIndex") + step;
    const json_t *entry = json_array_get(value_at(history, "entries"), (size_t)index);
    if (!entry)
        return fail(error, ERROR_CONFLICT, "the tab has no %s page",
                    step < 0 ? "earlier" : "later");
    return tab_do(tab, "Page.navigateToHistoryEntry",
                  json_pack("{s:i}", "entryId", number_at(entry, "id")), error);
}

bool do_back(Tab *tab, G_GNUC_UNUSED const Arguments *arguments, GError **error)
{
    return travel(tab, -1, error);
}

bool do_forward(Tab *tab, G_GNUC_UNUSED const Arguments *arguments, GError **error)
{
    return travel(tab, 1, error);
}

bool do_reload(Tab *tab, G_GNUC_UNUSED const Arguments *arguments, GError **error)
{
    return tab_do(revived(tab), "Page.reload", NULL, error);
}

bool do_wait(Tab *tab, const Arguments *arguments, GError **error)
{
    Browser *browser = tab->browser;
    g_autofree char *wanted = outline_spelling(arguments->text);
    int64_t deadline = browser->visit->wait.deadline;
    browser->visit->wait.deadline += LAST_LOOK_MS;
    do {
        g_autoptr(GError) failure = NULL;
        g_autofree char *outline = outline_of(browser->current ?: tab, &failure);
        if (outline && strstr(outline, wanted))
            return true;
        if ((!outline && !is_refusal(&failure, error)) ||
            !events_pause(browser, WAIT_POLL_MS, error))
            return false;
    } while (now_ms() < deadline);
    return fail(error, ERROR_TIMEOUT, "the page did not show \"%.200s\" within %g s", wanted,
                (double)browser->visit->timeout / 1000);
}

bool do_open_tab(Tab *tab, const Arguments *arguments, GError **error)
{
    return tab_open(tab->browser, error) &&
           (!arguments->url || do_navigate(tab->browser->current, arguments, error));
}

bool do_switch_tab(Tab *tab, const Arguments *arguments, GError **error)
{
    Tab *chosen = tab_numbered(tab->browser, arguments->tab, error);
    if (chosen)
        tab_show(chosen);
    return chosen;
}

bool do_close_tab(Tab *tab, const Arguments *arguments, GError **error)
{
    Tab *chosen = tab_numbered(tab->browser, arguments->tab, error);
    return chosen && tab_close(chosen, error);
}

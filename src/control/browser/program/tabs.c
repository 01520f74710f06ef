#include "control/browser/program/tabs.h"

enum {
    URL_LENGTH_MAX = 8192,
    TITLE_LENGTH_MAX = 500,
};

void tab_set_up(Tab *tab)
{
    const Browser *browser = tab->browser;
    tab_tell(tab, "Page.enable", NULL);
    tab_tell(tab, "Inspector.enable", NULL);
    tab_tell(tab, "Network.enable",
             json_pack("{s:i, s:i, s:i}", "maxTotalBufferSize", 1, "maxResourceBufferSize", 1,
                       "maxPostDataSize", 1));
    tab_tell(tab, "Emulation.setFocusEmulationEnabled", json_pack("{s:b}", "enabled", true));
    if (browser->width || browser->height)
        tab_tell(tab, "Emulation.setDeviceMetricsOverride",
                 json_pack("{s:i, s:i, s:i, s:b}", "width", browser->width, "height",
                           browser->height, "deviceScaleFactor", 1, "mobile", false));
    tab_tell(tab, "Runtime.runIfWaitingForDebugger", NULL);
}

Tab *tab_add(Browser *browser, const json_t *attachment)
{
    Tab *tab = g_new(Tab, 1);
    *tab = (Tab){
        browser,
        ++browser->last_tab,
        browser->current ? browser->current->number : 0,
        g_strdup(text_at(attachment, "targetInfo.targetId")),
        g_strdup(text_at(attachment, "sessionId")),
        .refs = g_hash_table_new(NULL, NULL),
        .nodes = g_hash_table_new(NULL, NULL),
    };
    g_ptr_array_add(browser->tabs, tab);
    browser->current = tab;
    browser->changes++;
    tab_set_up(tab);
    return tab;
}

void tab_show(Tab *tab)
{
    tab->browser->current = tab;
    tab->browser->changes++;
    tab_tell(tab, "Page.bringToFront", NULL);
}

void tab_remove(Tab *tab)
{
    Browser *browser = tab->browser;
    tab->closed = true;
    if (browser->current != tab)
        return;
    Tab *next = browser->current = NULL;
    for (unsigned i = 0; i < browser->tabs->len && !(next && next->number == tab->opener); i++)
        if (!((Tab *)browser->tabs->pdata[i])->closed)
            next = browser->tabs->pdata[i];
    if (next)
        tab_show(next);
}

void tabs_sweep(Browser *browser)
{
    for (unsigned i = browser->tabs->len; i-- > 0;) {
        Tab *tab = browser->tabs->pdata[i];
        if (!tab->closed)
            continue;
        g_free(tab->target);
        g_free(tab->session);
        json_decref(tab->dialog);
        g_hash_table_unref(tab->refs);
        g_hash_table_unref(tab->nodes);
        g_free(g_ptr_array_remove_index(browser->tabs, i));
    }
}

Tab *tab_of_session(const Browser *browser, const char *session)
{
    for (unsigned i = 0; i < browser->tabs->len; i++) {
        Tab *tab = browser->tabs->pdata[i];
        if (!tab->closed && g_str_equal(tab->session, session))
            return tab;
    }
    return NULL;
}

Tab *tab_numbered(const Browser *browser, int64_t number, GError **error)
{
    for (unsigned i = 0; i < browser->tabs->len; i++) {
        Tab *tab = browser->tabs->pdata[i];
        if (!tab->closed && (number ? tab->number == number : tab == browser->current))
            return tab;
    }
    return fail_null(error, ERROR_NOT_FOUND, "there is no tab %d; list the tabs", (int)number);
}

/* Chromium tells of the tab before it replies. A page that is sent elsewhere while it is still
 * being set up may crash. */
bool tab_open(Browser *browser, GError **error)
{
    return browser_do(browser, "Target.createTarget", json_pack("{s:s}", "url", "about:blank"),
                      error) &&
           tab_numbered(browser, 0, error) && tab_ping(browser->current, error);
}

static unsigned count_open(const Browser *browser)
{
    unsigned count = 0;
    for (unsigned i = 0; i < browser->tabs->len; i++)
        count += !((const Tab *)browser->tabs->pdata[i])->closed;
    return count;
}

bool tab_close(Tab *tab, GError **error)
{
    Browser *browser = tab->browser;
    /* A window goes with its last tab. */
    if (count_open(browser) == 1 && !tab_open(browser, error))
        return false;
    tab_remove(tab);
    return browser_do(browser, "Target.closeTarget", json_pack("{s:s}", "targetId", tab->target),
                      error);
}

static json_t *at_most(const char *text, size_t length)
{
    return json_from_bytes(text, strnlen(text, length));
}

json_t *tab_describe(Tab *tab, GError **error)
{
    json_auto_t *reply = browser_ask(tab->browser, "Target.getTargetInfo",
                                     json_pack("{s:s}", "targetId", tab->target), error);
    return reply ? json_pack("{s:i, s:o, s:o}", "tab", tab->number, "url",
                             at_most(text_at(reply, "targetInfo.url"), URL_LENGTH_MAX), "title",
                             at_most(text_at(reply, "targetInfo.title"), TITLE_LENGTH_MAX))
                 : NULL;
}

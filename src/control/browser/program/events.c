#include "control/browser/program/events.h"

#include "control/browser/program/downloads.h"
#include "control/browser/program/tabs.h"

enum {
    REACTION_MS = 50, /* for a page's handlers to start what they will */
    REQUEST_PATIENCE_MS = 2000,
    LOAD_PATIENCE_MS = 10000,
    LOOK_PATIENCE_MS = 1000, /* what is left of the timeout for a last look at the page */
    ROUNDS_MAX = 4,
    REQUESTS_MAX = 1024,
};

static bool is_main(const Tab *tab, const json_t *event, const char *path)
{
    return g_str_equal(text_at(event, path), tab->target);
}

static void begin_load(Tab *tab)
{
    tab->loading_by = now_ms() + LOAD_PATIENCE_MS;
    tab->browser->changes++;
}

static void begin_request(Tab *tab, const char *id)
{
    Browser *browser = tab->browser;
    if (browser->visit && tab == browser->current &&
        g_hash_table_size(browser->requests) < REQUESTS_MAX)
        g_hash_table_add(browser->requests, g_strdup(id));
}

static void end_request(Browser *browser, const char *id)
{
    browser->changes += g_hash_table_remove(browser->requests, id);
}

static void on_frame_start(Tab *tab, const json_t *event)
{
    if (is_main(tab, event, "frameId"))
        begin_load(tab);
    else
        begin_request(tab, text_at(event, "frameId"));
}

static void on_frame_stop(Tab *tab, const json_t *event)
{
    if (is_main(tab, event, "frameId"))
        tab->loading_by = 0;
    end_request(tab->browser, text_at(event, "frameId"));
}

static void forget_document(Tab *tab)
{
    g_hash_table_remove_all(tab->refs);
    g_hash_table_remove_all(tab->nodes);
    if (tab == tab->browser->current)
        g_hash_table_remove_all(tab->browser->requests);
}

static void on_document(Tab *tab, const json_t *event)
{
    if (!is_main(tab, event, "frame.id"))
        return;
    forget_document(tab);
    if (tab->loading_by)
        begin_load(tab);
    tab->status = g_str_has_prefix(text_at(event, "frame.url"), "file:") ? 0 : tab->next_status;
    tab->next_status = 0;
    tab->has_hung = false;
}

static void on_request(Tab *tab, const json_t *event)
{
    static const char *const awaited[] = {"XHR", "Fetch", "Script", NULL};
    if (g_strv_contains(awaited, text_at(event, "type")))
        begin_request(tab, text_at(event, "requestId"));
    if (g_str_equal(text_at(event, "type"), "Document") && is_main(tab, event, "frameId"))
        tab->next_status = 0;
}

static void on_response(Tab *tab, const json_t *event)
{
    if (g_str_equal(text_at(event, "type"), "Document") && is_main(tab, event, "frameId"))
        tab->next_status = number_at(event, "response.status");
}

static void on_request_end(Tab *tab, const json_t *event)
{
    end_request(tab->browser, text_at(event, "requestId"));
}

static void answer_dialog(Tab *tab)
{
    const Visit *visit = tab->browser->visit;
    json_auto_t *dialog = g_steal_pointer(&tab->dialog);
    const char *type = text_at(dialog, "type");
    bool asks = g_str_equal(type, "confirm") || g_str_equal(type, "prompt");
    bool accepts = !asks || visit->accepts;
    tab_tell(tab, "Page.handleJavaScriptDialog",
             json_pack("{s:b, s:s}", "accept", accepts, "promptText",
                       visit->answer ?: text_at(dialog, "defaultPrompt")));
    g_autofree char *start = g_strndup(text_at(dialog, "message"), 1000);
    json_auto_t *message = json_from_text(start);
    g_autofree char *quoted = json_text(message);
    browser_note(tab->browser, "dialog", "A dialog (%s) was %s: %s", type,
                 accepts ? "accepted" : "dismissed", quoted);
}

/* Between calls it stays open, for whoever works the browser on a desktop. */
static void on_dialog(Tab *tab, const json_t *event)
{
    json_decref(tab->dialog);
    tab->dialog = json_deep_copy(event);
    if (tab->browser->visit)
        answer_dialog(tab);
}

static void on_dialog_end(Tab *tab, G_GNUC_UNUSED const json_t *event)
{
    json_decref(g_steal_pointer(&tab->dialog));
}

static void on_popup(Tab *tab, const json_t *event)
{
    tab->browser->popup_by = now_ms() + REQUEST_PATIENCE_MS;
    tab->browser->popup_loads = !g_str_has_prefix(text_at(event, "url"), "about:");
}

static void on_intent(Tab *tab, const json_t *event)
{
    if (g_str_has_prefix(text_at(event, "disposition"), "new"))
        on_popup(tab, event);
}

static void on_crash(Tab *tab, G_GNUC_UNUSED const json_t *event)
{
    tab->crashed = true;
    tab->loading_by = 0;
    forget_document(tab);
}

static void on_revival(Tab *tab, G_GNUC_UNUSED const json_t *event)
{
    tab->crashed = false;
    tab_set_up(tab);
}

static void on_attach(Browser *browser, const json_t *event)
{
    Tab *tab = tab_add(browser, event);
    if (value_at(event, "targetInfo.openerId"))
        browser_note(browser, "tab", "The page opened tab %d, which came to the front.",
                     tab->number);
    if (browser->popup_by > now_ms() && browser->popup_loads)
        begin_load(tab);
    browser->popup_by = 0;
}

static void on_detach(Browser *browser, const json_t *event)
{
    Tab *tab = tab_of_session(browser, text_at(event, "sessionId"));
    if (!tab)
        return;
    browser_note(browser, "tab", "Tab %d has closed.", tab->number);
    tab_remove(tab);
}

static const struct {
    const char *method;
    void (*of_tab)(Tab *tab, const json_t *event);
    void (*of_browser)(Browser *browser, const json_t *event);
} handlers[] = {
    {"Page.frameStartedLoading", on_frame_start},
    {"Page.frameStoppedLoading", on_frame_stop},
    {"Page.frameDetached", on_frame_stop},
    {"Page.frameNavigated", on_document},
    {"Page.javascriptDialogOpening", on_dialog},
    {"Page.javascriptDialogClosed", on_dialog_end},
    {"Page.windowOpen", on_popup},
    {"Page.frameRequestedNavigation", on_intent},
    {"Network.requestWillBeSent", on_request},
    {"Network.responseReceived", on_response},
    {"Network.loadingFinished", on_request_end},
    {"Network.loadingFailed", on_request_end},
    {"Inspector.targetCrashed", on_crash},
    {"Inspector.targetReloadedAfterCrash", on_revival},
    {"Target.attachedToTarget", .of_browser = on_attach},
    {"Target.detachedFromTarget", .of_browser = on_detach},
    {"Browser.downloadWillBegin", .of_browser = download_begin},
    {"Browser.downloadProgress", .of_browser = download_advance},
};

void events_handle(Browser *browser, const json_t *message)
{
    Tab *tab = tab_of_session(browser, text_at(message, "sessionId"));
    for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++) {
        if (!g_str_equal(handlers[i].method, text_at(message, "method")))
            continue;
        if (handlers[i].of_browser)
            handlers[i].of_browser(browser, value_at(message, "params"));
        else if (tab)
            handlers[i].of_tab(tab, value_at(message, "params"));
    }
}

void events_begin(Browser *browser)
{
    g_hash_table_remove_all(browser->requests);
    browser->visit->downloads = json_object_size(browser->downloads);
    for (unsigned i = 0; i < browser->tabs->len; i++) {
        Tab *tab = browser->tabs->pdata[i];
        if (tab->dialog && !tab->closed)
            answer_dialog(tab);
    }
}

bool events_pause(Browser *browser, int64_t ms, GError **error)
{
    Wait wait = wait_at_most(browser->visit->wait, ms);
    while (browser_pump(browser, wait))
        continue;
    return browser_check(browser, error);
}

static bool await_page(Browser *browser, GError **error)
{
    g_autoptr(GError) failure = NULL;
    return !browser->current || tab_ping(browser->current, &failure) || is_refusal(&failure, error);
}

static Wait patience(const Browser *browser, int64_t requests_by)
{
    int64_t until = MAX(browser->popup_by, browser->current ? browser->current->loading_by : 0);
    if (g_hash_table_size(browser->requests))
        until = MAX(until, requests_by);
    if (json_object_size(browser->downloads) > browser->visit->downloads)
        until = NO_DEADLINE;
    Wait wait = browser->visit->wait;
    wait.deadline = MIN(until, wait.deadline - MIN(LOOK_PATIENCE_MS, browser->visit->timeout / 2));
    return wait;
}

bool events_settle(Browser *browser, GError **error)
{
    for (int round = 0; round < ROUNDS_MAX; round++) {
        unsigned changes = browser->changes;
        if (!events_pause(browser, REACTION_MS, error) || !await_page(browser, error))
            return false;
        int64_t requests_by = now_ms() + REQUEST_PATIENCE_MS;
        while (browser_pump(browser, patience(browser, requests_by)))
            continue;
        if (changes == browser->changes)
            break;
    }
    return browser_check(browser, error);
}

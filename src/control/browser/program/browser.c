#include "control/browser/program/browser.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/text.h"
#include "control/browser/program/events.h"
#include "control/browser/program/tabs.h"

enum {
    START_PATIENCE_MS = 45000,
    RECOVERY_PATIENCE_MS = 10000,
    PAGE_PATIENCE_MS = 1500,
    EVENTS_MAX = 32,
};

json_t *value_at(const json_t *object, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(object, path, length);
    return path[length] ? value_at(value, path + length + 1) : value;
}

const char *text_at(const json_t *object, const char *path)
{
    return json_string_value(value_at(object, path)) ?: "";
}

int number_at(const json_t *object, const char *path)
{
    return (int)CLAMP(json_number_value(value_at(object, path)), INT_MIN, INT_MAX);
}

Browser *browser_new(char *const *command)
{
    Browser *browser = g_new(Browser, 1);
    *browser = (Browser){
        command,
        .chromium.socket = -1,
        .tabs = g_ptr_array_new(),
        .events = json_array(),
        .downloads = json_object(),
        .requests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return browser;
}

json_t *browser_note(Browser *browser, const char *type, const char *format, ...)
{
    if (json_array_size(browser->events) == EVENTS_MAX)
        json_array_remove(browser->events, 0);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_t *event = json_pack("{s:s, s:o}", "type", type, "message", json_from_text(message));
    json_array_append_new(browser->events, event);
    return event;
}

/* It ends well when its last window is closed on a desktop. */
static void bury(Browser *browser)
{
    int status = chromium_stop(&browser->chromium);
    g_free(browser->crash);
    browser->crash = !status               ? NULL
                     : WIFSIGNALED(status) ? g_strdup_printf("signal %d", WTERMSIG(status))
                                           : g_strdup_printf("status %d", WEXITSTATUS(status));
    for (unsigned i = 0; i < browser->tabs->len; i++)
        ((Tab *)browser->tabs->pdata[i])->closed = true;
    browser->current = NULL;
    json_object_clear(browser->downloads);
}

bool browser_check(Browser *browser, GError **error)
{
    if (browser->chromium.pid)
        return wait_sleep((Wait){NO_DEADLINE, browser->visit->wait.cancel_fd}, 0) ||
               fail(error, ERROR_CANCELLED, "the caller has hung up");
    g_autofree char *crash = g_steal_pointer(&browser->crash);
    return fail(error, ERROR_GUEST,
                "the browser has %s (%s), and its tabs are lost; `hutch logs` may say why, and the "
                "next call starts it again",
                crash ? "crashed" : "ended", crash ?: "status 0");
}

static json_t *next_message(Browser *browser, Wait wait)
{
    if (!browser->chromium.pid)
        return NULL;
    json_t *message = chromium_receive(&browser->chromium, wait);
    if (message)
        events_handle(browser, message);
    else if (errno != ETIMEDOUT && errno != ECANCELED)
        bury(browser);
    return message;
}

bool browser_pump(Browser *browser, Wait wait)
{
    json_auto_t *message = next_message(browser, wait);
    return message;
}

static bool fail_unanswered(Browser *browser, GError **error)
{
    browser->visit->unanswered = true;
    return browser_check(browser, error) &&
           fail(error, ERROR_TIMEOUT,
                "the page did not answer within %g s, and was stopped; give a longer timeout if it "
                "is only slow",
                (double)browser->visit->timeout / 1000);
}

static json_t *await_reply(Browser *browser, const Tab *tab, int id, GError **error)
{
    for (;;) {
        if (tab && tab->closed && browser->chromium.pid)
            return fail_null(error, ERROR_NOT_FOUND, "the tab has closed");
        if (tab && tab->crashed)
            return fail_null(error, ERROR_GUEST,
                             "the page has crashed, perhaps for lack of memory; reload it, or go "
                             "to another");
        json_auto_t *message = next_message(browser, browser->visit->wait);
        if (!message) {
            fail_unanswered(browser, error);
            return NULL;
        }
        if (number_at(message, "id") == id)
            return json_incref(json_object_get(message, "result"))
                       ?: fail_null(error, ERROR_CONFLICT, "%s", text_at(message, "error.message"));
    }
}

json_t *browser_ask(Browser *browser, const char *method, json_t *parameters, GError **error)
{
    int id = chromium_send(&browser->chromium, NULL, method, parameters);
    return await_reply(browser, NULL, id, error);
}

json_t *tab_ask(Tab *tab, const char *method, json_t *parameters, GError **error)
{
    int id = chromium_send(&tab->browser->chromium, tab->session, method, parameters);
    return await_reply(tab->browser, tab, id, error);
}

bool browser_do(Browser *browser, const char *method, json_t *parameters, GError **error)
{
    json_auto_t *result = browser_ask(browser, method, parameters, error);
    return result;
}

bool tab_do(Tab *tab, const char *method, json_t *parameters, GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *result = tab_ask(tab, method, parameters, &failure);
    if (result || (tab->closed && error_kind(failure) != ERROR_GUEST))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool tab_ping(Tab *tab, GError **error)
{
    return tab_do(tab, "Runtime.evaluate", json_pack("{s:s}", "expression", "0"), error);
}

void tab_tell(Tab *tab, const char *method, json_t *parameters)
{
    chromium_send(&tab->browser->chromium, tab->session, method, parameters);
}

bool is_refusal(GError **failure, GError **error)
{
    if (error_kind(*failure) == ERROR_CONFLICT || error_kind(*failure) == ERROR_NOT_FOUND)
        return true;
    g_propagate_error(error, g_steal_pointer(failure));
    return false;
}

static bool attach(Browser *browser, GError **error)
{
    if (!browser_do(browser, "Browser.setDownloadBehavior",
                    json_pack("{s:s, s:s, s:b}", "behavior", "allowAndName", "downloadPath",
                              browser->folder, "eventsEnabled", true),
                    error) ||
        !browser_do(browser, "Target.setAutoAttach",
                    json_pack("{s:b, s:b, s:b, s:[{s:s}]}", "autoAttach", true,
                              "waitForDebuggerOnStart", true, "flatten", true, "filter", "type",
                              "page"),
                    error))
        return false;
    while (!browser->current)
        if (!browser_pump(browser, browser->visit->wait))
            return fail_unanswered(browser, error);
    return tab_ping(browser->current, error);
}

static bool start(Browser *browser, GError **error)
{
    Visit *visit = browser->visit;
    Visit starting = {wait_at_most(WAIT_FOREVER, START_PATIENCE_MS), START_PATIENCE_MS};
    browser->visit = &starting;
    bool started =
        chromium_start(&browser->chromium, browser->command, error) && attach(browser, error);
    browser->visit = visit;
    visit->wait.deadline = now_ms() + visit->timeout;
    if (!started && browser->chromium.pid)
        bury(browser);
    return started || fail_prefix(error, "cannot start the browser: ");
}

bool browser_prepare(Browser *browser, GError **error)
{
    return (browser->chromium.pid || start(browser, error)) &&
           (browser->current || tab_open(browser, error));
}

static void put_down(Browser *browser, const char *reason)
{
    bury(browser);
    text_replace(&browser->crash, reason);
}

static void free_page(Tab *tab)
{
    Browser *browser = tab->browser;
    tab_tell(tab, "Page.stopLoading", NULL);
    browser->visit->wait = wait_at_most(WAIT_FOREVER, PAGE_PATIENCE_MS);
    g_autoptr(GError) failure = NULL;
    if (tab_ping(tab, &failure) || error_kind(failure) != ERROR_TIMEOUT)
        return;
    /* Chromium cannot end a page alone if that has begun to leave for another. */
    if (tab->has_hung)
        put_down(browser, "a page kept hanging");
    else
        tab_tell(tab, "Runtime.terminateExecution", NULL);
    tab->has_hung = true;
}

void browser_recover(Browser *browser)
{
    browser->visit->wait = wait_at_most(WAIT_FOREVER, RECOVERY_PATIENCE_MS);
    if (!browser_do(browser, "Browser.getVersion", NULL, NULL) && browser->chromium.pid)
        put_down(browser, "it hung");
    if (browser->current)
        free_page(browser->current);
}

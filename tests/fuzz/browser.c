/* What Chromium says, as hutch-browser reads it. */
#include "control/browser/program/events.h"
#include "control/browser/program/outline.h"
#include "puppets.h"

/* A list of messages, or else the pipe's own bytes. */
static bool events(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Browser) browser = browser_open();
    for (size_t i = 0; i < json_array_size(input->json); i++)
        browser_hear(browser, json_incref(json_array_get(input->json, i)));
    if (!input->json)
        buffer_put(&browser->chromium.input, input->bytes.data, input->bytes.left);
    browser->visit = &(Visit){WAIT_FOREVER};
    for (json_t *message; (message = chromium_receive(&browser->chromium, WAIT_FOREVER));) {
        events_handle(browser, message);
        json_decref(message);
    }
    return json_array_size(browser->events) > 0;
}

/* A list of the results of its commands. */
static bool outline(const Input *input, GError **error)
{
    g_autoptr(Browser) browser = browser_open();
    browser_hear_results(browser, input->json, 64);
    browser->visit = &(Visit){WAIT_FOREVER};
    g_autofree char *text = outline_of(browser->current, error);
    g_assert_true(!text || g_utf8_validate(text, -1, NULL));
    return text && *text;
}

const Target browser_targets[] = {{"devtools-events", events}, {"devtools-outline", outline}, {0}};

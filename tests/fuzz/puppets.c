#include "puppets.h"

#include <fcntl.h>

#include "control/browser/program/element.h"
#include "control/browser/program/tabs.h"

enum {
    NO_PROCESS = INT_MAX
};

static int connect_to_script(Machine *machine, G_GNUC_UNUSED Wait wait)
{
    return socket_saying(next_part(&((Puppet *)machine)->script));
}

Puppet *puppet_new(Reader script)
{
    Puppet *puppet = g_new(Puppet, 1);
    *puppet = (Puppet){.machine.provider = &puppet->provider,
                       .script = script,
                       .provider = {"script", .connect = connect_to_script},
                       .store.home = "/tmp",
                       .registry.store = &puppet->store};
    provider_complete(&puppet->provider);
    puppet->sandbox = sandbox_new(&puppet->registry, &puppet->provider, "one", blueprint_new());
    puppet->sandbox->machine = &puppet->machine;
    return puppet;
}

void puppet_free(Puppet *puppet)
{
    g_assert_cmpuint(puppet->sandbox->uses, ==, 0);
    puppet->sandbox->machine = NULL;
    sandbox_unref(puppet->sandbox);
    g_free(puppet);
}

/* Only for the linker: a puppet's page has no scripts. */
json_t *page_evaluate(G_GNUC_UNUSED Tab *tab, G_GNUC_UNUSED const char *script,
                      G_GNUC_UNUSED GError **error)
{
    g_assert_not_reached();
}

Browser *browser_open(void)
{
    Browser *browser = browser_new(NULL);
    browser->chromium = (Chromium){NO_PROCESS, open("/dev/null", O_RDWR | O_CLOEXEC)};
    browser->folder = "/tmp/downloads";
    json_auto_t *tab = json_pack("{s:s, s:{s:s}}", "sessionId", "s", "targetInfo", "targetId", "f");
    tab_add(browser, tab);
    return browser;
}

/* The program has its browser to the end, so it has no such call. */
void browser_free(Browser *browser)
{
    for (unsigned i = 0; i < browser->tabs->len; i++)
        ((Tab *)browser->tabs->pdata[i])->closed = true;
    tabs_sweep(browser);
    g_free(browser->crash);
    g_ptr_array_unref(browser->tabs);
    g_hash_table_unref(browser->requests);
    g_assert_true(is_sound(json_pack("[oo]", browser->events, browser->downloads)));
    buffer_clear(&browser->chromium.input);
    close(browser->chromium.socket);
    g_free(browser);
}

void browser_hear(Browser *browser, json_t *message)
{
    g_autofree char *text = json_text(message);
    buffer_put(&browser->chromium.input, text, strlen(text) + 1);
    json_decref(message);
}

void browser_hear_results(Browser *browser, const json_t *results, int count)
{
    for (int i = 0; i < count; i++)
        browser_hear(browser, json_pack("{s:i, s:O*}", "id", browser->chromium.last_id + 1 + i,
                                        "result", json_array_get(results, (size_t)i)));
}

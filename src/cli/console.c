/* `hutch console`: a link that logs a browser in. */
#include <unistd.h>

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/print.h"

/* One that is there is kept, since a change would cut its clients off. */
static json_t *ensure_listener(GError **error)
{
    json_auto_t *listener = api_call(NULL, error, "GET /v1/listener");
    if (!listener || json_get_string(listener, "url"))
        return g_steal_pointer(&listener);
    json_auto_t *any_port = json_pack("{s:s}", "listen", "0");
    return api_call(any_port, error, "PUT /v1/listener");
}

static char *link_to(const char *url, const char *code)
{
    GString *link = g_string_new(url);
    g_string_replace(link, "//0.0.0.0:", "//127.0.0.1:", 1);
    g_string_replace(link, "//[::]:", "//127.0.0.1:", 1);
    g_string_append_printf(link, "/#code=%s", code);
    return g_string_free(link, false);
}

static void open_browser(char *link)
{
    if (g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY"))
        g_spawn_async(NULL, (char *[]){"xdg-open", link, NULL}, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                      NULL, NULL, NULL, NULL);
}

bool do_console(Invocation *invocation, GError **error)
{
    json_auto_t *listener = ensure_listener(error);
    json_auto_t *offer = listener ? api_call(NULL, error, "POST /v1/login/codes") : NULL;
    if (!offer)
        return false;
    const char *warning = json_get_string(listener, "warning");
    g_autofree char *link =
        link_to(json_get_string(listener, "url"), json_get_string(offer, "code"));
    print_line("%s", link);
    print_notice("this link logs one browser in as the operator, within %d seconds",
                 (int)json_integer_value(json_object_get(offer, "expires_in")));
    if (warning)
        print_notice("warning: %s", warning);
    if (!invocation->values[OPTION_NO_OPEN] && isatty(STDOUT_FILENO))
        open_browser(link);
    return true;
}

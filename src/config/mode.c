#include "config/mode.h"

#include "base/paths.h"
#include "base/text.h"

static void add_names(GStrvBuilder *names, const char *home, const char *folder)
{
    g_autofree char *path = g_build_filename(home, folder, NULL);
    g_auto(GStrv) found = list_folder(path);
    g_strv_builder_addv(names, (const char **)found);
}

bool config_check_mode(const Config *config, const char *home, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "native", "local", "none", "docker", "remote", NULL);
    add_names(builder, home, "plugins");
    add_names(builder, home, "plugin-sandboxes");
    g_auto(GStrv) names = g_strv_builder_end(builder);
    const char *mode = config->sandbox.mode;
    g_autofree char *suggestion = text_suggestion(mode, (const char *const *)names);
    return g_strv_contains((const char *const *)names, mode) ||
           fail(error, ERROR_INVALID,
                "sandbox.mode \"%.100s\" will fail unless a plugin offers that provider%s", mode,
                suggestion);
}

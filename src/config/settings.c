#include "config/settings.h"

#include <sys/stat.h>

#include "base/lock.h"

struct Settings {
    char *path;
    GMutex mutex;
    struct stat seen; /* zero while there is no file */
    Config *config;
};

static Config *load(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &text, &size, &failure) &&
        !g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return fail_null(error, ERROR_INVALID, "%s", failure->message);
    Config *config = config_parse(text ? text : "", size, error);
    if (!config)
        g_prefix_error(error, "%s: ", path);
    return config;
}

static bool has_changed(Settings *settings)
{
    struct stat before = settings->seen;
    struct stat *now = &settings->seen;
    if (stat(settings->path, now) < 0)
        *now = (struct stat){0};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           now->st_ctim.tv_sec != before.st_ctim.tv_sec ||
           now->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

Settings *settings_open(const char *home, GError **error)
{
    Settings *settings = g_new0(Settings, 1);
    settings->path = g_build_filename(home, "config.json", NULL);
    has_changed(settings);
    if ((settings->config = load(settings->path, error)))
        return settings;
    settings_close(settings);
    return NULL;
}

void settings_close(Settings *settings)
{
    if (!settings)
        return;
    config_unref(settings->config);
    g_free(settings->path);
    g_free(settings);
}

Config *settings_get(Settings *settings)
{
    HOLD(&settings->mutex);
    g_autoptr(GError) error = NULL;
    Config *fresh = has_changed(settings) ? load(settings->path, &error) : NULL;
    if (error)
        g_warning("the last good settings still hold: %s", error->message);
    if (fresh) {
        config_unref(settings->config);
        settings->config = fresh;
    }
    return config_ref(settings->config);
}

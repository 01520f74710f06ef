#include "config/settings.h"

#include <sys/stat.h>

#include "base/lock.h"
#include "config/document.h"
#include "config/file.h"

struct Settings {
    char *path;
    SettingsObserver *observer;
    void *context;
    GMutex mutex;
    struct stat seen; /* zero while there is no file */
    Config *config;
    json_t *document; /* that `config` came from */
    GError *mistake;  /* of the file as it was seen, or NULL */
};

static bool load(Settings *settings, GError **error)
{
    g_autoptr(GString) text = config_file_read(settings->path, error);
    if (text && !text->len && json_object_size(settings->document))
        return fail(error, ERROR_INVALID, "%s is empty or missing; write {} for the defaults",
                    settings->path);
    Config *config = text ? config_file_interpret(settings->path, text, error) : NULL;
    if (!config)
        return false;
    config_unref(settings->config);
    json_decref(settings->document);
    settings->config = config;
    settings->document = config_file_parse(settings->path, text, NULL);
    return true;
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

/* Returns the changes. */
static json_t *reload(Settings *settings)
{
    json_auto_t *before = json_incref(settings->document);
    g_clear_error(&settings->mistake);
    if (!load(settings, &settings->mistake)) {
        /* What jansson quotes after "near" may be a secret. */
        g_auto(GStrv) parts = g_strsplit(settings->mistake->message, " near '", 2);
        g_warning("the last good settings still hold: %s", parts[0]);
    }
    return config_compare(before, settings->document);
}

static void follow(Settings *settings)
{
    json_auto_t *changes = has_changed(settings) ? reload(settings) : NULL;
    if (json_object_size(changes) && settings->observer)
        settings->observer(settings->context, changes);
}

Settings *settings_open(const char *home, GError **error)
{
    Settings *settings = g_new0(Settings, 1);
    settings->path = config_file_path(home);
    has_changed(settings);
    if (load(settings, error))
        return settings;
    settings_close(settings);
    return NULL;
}

void settings_close(Settings *settings)
{
    if (!settings)
        return;
    config_unref(settings->config);
    json_decref(settings->document);
    g_clear_error(&settings->mistake);
    g_free(settings->path);
    g_free(settings);
}

Config *settings_get(Settings *settings)
{
    HOLD(&settings->mutex);
    follow(settings);
    return config_ref(settings->config);
}

bool settings_check(Settings *settings, GError **error)
{
    HOLD(&settings->mutex);
    follow(settings);
    return !settings->mistake || fail(error, ERROR_INVALID, "%s", settings->mistake->message);
}

json_t *settings_describe(Settings *settings)
{
    HOLD(&settings->mutex);
    follow(settings);
    json_auto_t *copy = json_deep_copy(settings->document);
    json_auto_t *all = config_complete(copy);
    return config_mask(NULL, all);
}

/* The file must be good afterwards, or the change would not hold; and not empty before, or it
 * would drop what does. */
static bool check_repairs(const Settings *settings, json_t *patch, GError **error)
{
    json_auto_t *document = config_file_load(settings->path, NULL);
    if (json_object_size(document) && !config_patch(document, patch, error))
        return false;
    return (json_object_size(document) && config_check(document, NULL)) ||
           fail(error, ERROR_CONFLICT, "mend this first: %s", settings->mistake->message);
}

static json_t *change(Settings *settings, json_t *patch, GError **error)
{
    HOLD(&settings->mutex);
    follow(settings);
    if ((settings->mistake && !check_repairs(settings, patch, error)) ||
        !config_file_change(settings->path, patch, error))
        return NULL;
    has_changed(settings);
    return reload(settings);
}

json_t *settings_change(Settings *settings, json_t *patch, GError **error)
{
    int lock = config_file_lock(settings->path, error);
    if (lock < 0)
        return NULL;
    json_t *changes = change(settings, patch, error);
    config_file_unlock(lock);
    return changes;
}

void settings_observe(Settings *settings, SettingsObserver *observer, void *context)
{
    settings->observer = observer;
    settings->context = context;
}

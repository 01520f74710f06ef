#include <stdio.h>
#include <unistd.h>

#include "base/paths.h"
#include "config/file.h"
#include "provider/plugin/internal.h"

static const char *suffix_of(bool doomed)
{
    return doomed ? ".doomed" : ".json";
}

static char *path_of(const PluginProvider *provider, const char *handle, bool doomed)
{
    return g_strconcat(provider->folder, "/", handle, suffix_of(doomed), NULL);
}

json_t *record_read(const PluginProvider *provider, const char *handle, bool doomed)
{
    g_autofree char *path = path_of(provider, handle, doomed);
    json_auto_t *record = config_file_load(path, NULL);
    return json_object_size(record) ? g_steal_pointer(&record) : NULL;
}

bool record_write(const PluginProvider *provider, const char *handle, json_t *record,
                  GError **error)
{
    g_autofree char *path = path_of(provider, handle, false);
    g_mkdir_with_parents(provider->folder, 0700);
    return config_file_save(path, record, error);
}

void record_doom(const PluginProvider *provider, const char *handle)
{
    g_autofree char *living = path_of(provider, handle, false);
    g_autofree char *doomed = path_of(provider, handle, true);
    rename(living, doomed);
}

void record_remove_doomed(const PluginProvider *provider, const char *handle)
{
    g_autofree char *path = path_of(provider, handle, true);
    unlink(path);
}

char **record_handles(const PluginProvider *provider, bool doomed)
{
    g_auto(GStrv) names = list_folder(provider->folder);
    g_autoptr(GStrvBuilder) handles = g_strv_builder_new();
    for (char **name = names; *name; name++) {
        if (!g_str_has_suffix(*name, suffix_of(doomed)))
            continue;
        *strrchr(*name, '.') = '\0';
        g_strv_builder_add(handles, *name);
    }
    return g_strv_builder_end(handles);
}

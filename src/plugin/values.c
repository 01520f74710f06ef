#include "plugin/values.h"

#include "config/file.h"
#include "plugin/manifest.h"
#include "plugin/schema.h"

typedef struct {
    char *path;
    json_t *schema, *saved;
} Files;

static void files_clear(Files *files)
{
    g_free(files->path);
    json_decref(files->schema);
    json_decref(files->saved);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Files, files_clear)

static char *path_of_values(const char *home, const char *name)
{
    return g_strdup_printf("%s/config/%s_config.json", home, name);
}

static bool read_files(Files *files, const char *home, const char *name, GError **error)
{
    g_autofree char *folder = plugin_folder(home, name);
    g_autofree char *path = g_build_filename(folder, "_conf_schema.json", NULL);
    files->path = path_of_values(home, name);
    return (files->schema = config_file_load(path, error)) &&
           (schema_check(files->schema, error) || fail_prefix(error, "%s: ", path)) &&
           (files->saved = config_file_load(files->path, error));
}

static json_t *complete(const Files *files, GError **error)
{
    json_t *values = schema_complete(files->schema, files->saved, error);
    if (!values)
        g_prefix_error(error, "%s: ", files->path);
    return values;
}

json_t *plugin_values_load(const char *home, const char *name, GError **error)
{
    g_auto(Files) files = {0};
    json_t *values = read_files(&files, home, name, error) ? complete(&files, error) : NULL;
    int lock = json_object_size(values) ? config_file_lock(files.path, NULL) : -1;
    if (lock < 0)
        return values;
    /* It is only there to be edited, so a plugin loads without it too. */
    if (!g_file_test(files.path, G_FILE_TEST_EXISTS))
        config_file_save(files.path, values, NULL);
    config_file_unlock(lock);
    return values;
}

json_t *plugin_values_describe(const char *home, const char *name, GError **error)
{
    g_auto(Files) files = {0};
    json_auto_t *values = read_files(&files, home, name, error) ? complete(&files, error) : NULL;
    return values ? json_pack("{s:O, s:o}", "schema", files.schema, "values",
                              schema_mask(files.schema, values))
                  : NULL;
}

static bool change(const char *home, const char *name, json_t *patch, GError **error)
{
    g_auto(Files) files = {0};
    if (!read_files(&files, home, name, error) ||
        !schema_patch(files.schema, files.saved, patch, error))
        return false;
    json_auto_t *values = complete(&files, error);
    return values && config_file_save(files.path, files.saved, error);
}

bool plugin_values_change(const char *home, const char *name, json_t *patch, GError **error)
{
    g_autofree char *path = path_of_values(home, name);
    int lock = config_file_lock(path, error);
    if (lock < 0)
        return false;
    bool changed = change(home, name, patch, error);
    config_file_unlock(lock);
    return changed;
}

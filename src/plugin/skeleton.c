#include "plugin/skeleton.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "plugin/manifest.h"
#include "plugin/plugins.h"

static bool copy_named(const char *from, const char *to, const char *file, const char *name,
                       GError **error)
{
    g_autofree char *source = g_build_filename(from, file, NULL);
    g_autofree char *target = g_build_filename(to, file, NULL);
    g_autofree char *content = NULL;
    if (!g_file_get_contents(source, &content, NULL, error))
        return false;
    g_autoptr(GString) text = g_string_new(content);
    g_string_replace(text, "skeleton", name, 0);
    return g_file_set_contents(target, text->str, (gssize)text->len, error);
}

bool skeleton_write(const char *home, const char *name, GError **error)
{
    static const char *const files[] = {"_conf_schema.json", "provider.py", "main.py",
                                        "metadata.yaml"};
    if (!plugin_check_word("the name", name, error))
        return false;
    g_autofree char *model = path_of_data("plugin/skeleton");
    g_autofree char *folder = plugin_folder(home, name);
    g_autofree char *parent = g_path_get_dirname(folder);
    if (g_mkdir_with_parents(parent, 0700) < 0 || mkdir(folder, 0700) < 0)
        return errno == EEXIST ? fail(error, ERROR_CONFLICT, "%s is there already", folder)
                               : fail_errno(error, "cannot make %s", folder);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (!copy_named(model, folder, files[i], name, error))
            return false;
    return true;
}

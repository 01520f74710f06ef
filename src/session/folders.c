#include "session/folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "base/paths.h"
#include "sandbox/mounts.h"

char *folder_of_user(const char *home, const char *kind, const char *user)
{
    g_autofree char *name = name_of_user(user);
    return g_build_filename(home, kind, name, NULL);
}

bool folder_make(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0700) == 0 || fail_errno(error, "cannot make %s", path);
}

char **folders_of_plugin_skills(const char *home)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_autofree char *plugins = g_build_filename(home, PLUGINS_FOLDER, NULL);
    g_auto(GStrv) names = list_folder(plugins);
    for (char **name = names; *name; name++) {
        g_autofree char *folder = g_build_filename(plugins, *name, SKILLS_FOLDER, NULL);
        if (g_file_test(folder, G_FILE_TEST_IS_DIR))
            g_strv_builder_add(folders, folder);
    }
    return g_strv_builder_end(folders);
}

/* Anyone can make this name first, or put a link there. */
static char *folder_in_system_temp(const char *home, const char *user, GError **error)
{
    g_autofree char *digest = digest_of(home, NULL);
    g_autofree char *top = g_strdup_printf("%s/.hutch-%.8s", g_get_tmp_dir(), digest);
    struct stat status;
    if (!folder_make(top, error))
        return NULL;
    if (lstat(top, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail_null(error, ERROR_CONFLICT, "%s is not hutchd's own folder; remove it", top);
    return folder_of_user(top, "", user);
}

static void add_place(GArray *places, const char *path, bool read_only)
{
    g_array_append_vals(places, &(Mount){g_strdup(path), g_strdup(path), read_only}, 1);
}

GArray *folders_of_member(const char *home, const char *user, const char *workspace, GError **error)
{
    g_autofree char *own_skills = folder_of_user(home, OWN_SKILLS_FOLDER, user);
    g_autofree char *temp = folder_of_user(home, TEMP_FOLDER, user);
    g_autofree char *system_temp = folder_in_system_temp(home, user, error);
    g_autofree char *skills = g_build_filename(home, SKILLS_FOLDER, NULL);
    if (!system_temp)
        return NULL;
    g_autoptr(GArray) places = mounts_new();
    const char *folders[] = {workspace, own_skills, temp, system_temp, skills};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (!folder_make(folders[i], error))
            return NULL;
        add_place(places, folders[i], folders[i] == skills);
    }
    g_auto(GStrv) of_plugins = folders_of_plugin_skills(home);
    for (char **folder = of_plugins; *folder; folder++)
        add_place(places, *folder, true);
    return g_steal_pointer(&places);
}

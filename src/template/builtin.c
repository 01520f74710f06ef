#include "template/builtin.h"

#include "template/values.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "_-/"

char *builtin_path(const char *builtins, const char *reference, char **name)
{
    if (g_str_has_prefix(reference, "builtin:"))
        reference += strlen("builtin:");
    size_t length = strspn(reference, NAME_CHARACTERS);
    if (*reference == '/' || (reference[length] && !g_str_equal(reference + length, "@1")))
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/%.*s.toml", builtins, (int)length, reference);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    if (name)
        *name = g_strndup(reference, length);
    return g_steal_pointer(&path);
}

static void collect(const char *builtins, const char *prefix, GPtrArray *names)
{
    g_autofree char *folder = g_build_filename(builtins, prefix, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *entry; dir && (entry = g_dir_read_name(dir));) {
        g_autofree char *name = g_build_filename(prefix, entry, NULL);
        size_t length = strspn(name, NAME_CHARACTERS);
        if (!name[length])
            collect(builtins, name, names);
        else if (g_str_equal(name + length, ".toml"))
            g_ptr_array_add(names, g_strndup(name, length));
    }
}

char **builtin_names(const char *builtins)
{
    GPtrArray *names = g_ptr_array_new();
    collect(builtins, "", names);
    g_ptr_array_add(names, NULL);
    strings_sort((char **)names->pdata);
    return (char **)g_ptr_array_free(names, false);
}

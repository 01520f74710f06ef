#include "base/paths.h"

#include "base/text.h"

char *path_of_home(void)
{
    const char *home = g_getenv("HUTCH_HOME");
    if (home && *home)
        return g_canonicalize_filename(home, NULL);
    return g_build_filename(g_get_user_data_dir(), "hutch", NULL);
}

char *path_of_program(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "");
    return g_canonicalize_filename(name, folder);
}

char *path_of_data(const char *name)
{
    g_autofree char *relative = g_build_filename("..", "share", "hutch", name, NULL);
    return path_of_program(relative);
}

const char *path_of_host_authorities(void)
{
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        NULL,
    };
    const char *const *place = places;
    while (*place && !g_file_test(*place, G_FILE_TEST_IS_REGULAR))
        place++;
    return *place;
}

const char *path_of_authorities(void)
{
    const char *named = g_getenv("SSL_CERT_FILE");
    return named && *named ? named : path_of_host_authorities();
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = g_str_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

char **read_lines(const char *path)
{
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit(text ? text : "", "\n", -1);
}

char **list_folder(const char *path)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, text_compare);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}

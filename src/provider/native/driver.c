#include "provider/native/driver.h"

#include <stdlib.h>

#include "wire/protocol.h"

typedef struct {
    GStrvBuilder *files, *links;
    GHashTable *places; /* that are taken */
} Listing;

static bool claim(const Listing *listing, const char *place)
{
    return g_hash_table_add(listing->places, g_strdup(place));
}

/* Shows `file`, and has `name` lead to it both in GUEST_DRIVER_FOLDER and in `usual`. */
static void add(const Listing *listing, const char *file, const char *name, const char *usual)
{
    g_autofree char *own_name = g_path_get_basename(file);
    g_autofree char *place = g_build_filename(GUEST_DRIVER_FOLDER, own_name, NULL);
    if (claim(listing, place))
        g_strv_builder_add_many(listing->files, file, place, NULL);
    for (const char *const *folder = (const char *[]){GUEST_DRIVER_FOLDER, usual, NULL}; *folder;
         folder++) {
        g_autofree char *link = g_build_filename(*folder, name, NULL);
        if (claim(listing, link))
            g_strv_builder_add_many(listing->links, link, place, NULL);
    }
}

/* The driver's libraries are those whose real name ends in its version. */
static void add_libraries(const Listing *listing, const char *beside, const char *suffix)
{
    g_autofree char *folder = g_path_get_dirname(beside);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *file = realpath(path, NULL);
        if (file && g_str_has_suffix(file, suffix))
            add(listing, file, name, "/usr/lib");
    }
}

Driver driver_find(const Nvml *nvml)
{
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    g_autoptr(GStrvBuilder) links = g_strv_builder_new();
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Listing listing = {files, links, places};
    g_autofree char *suffix = g_strconcat(".so.", nvml->version, NULL);
    /* Debian keeps some of them in a folder of their own, behind links. */
    g_autofree char *real = realpath(nvml->library, NULL);
    add_libraries(&listing, nvml->library, suffix);
    add_libraries(&listing, real ?: nvml->library, suffix);
    g_autofree char *on_path = g_find_program_in_path("nvidia-smi");
    g_autofree char *program = on_path ? realpath(on_path, NULL) : NULL;
    if (program)
        add(&listing, program, "nvidia-smi", "/usr/bin");
    return (Driver){g_strv_builder_end(files), g_strv_builder_end(links)};
}

void driver_clear(Driver *driver)
{
    g_strfreev(driver->files);
    g_strfreev(driver->links);
}

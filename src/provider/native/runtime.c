#include "provider/native/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "net/control.h"
#include "wire/fd.h"

#define FOLDER "runtime"
#define UNFINISHED "unfinished"

typedef struct {
    char *path; /* absolute in the sandbox; its parent comes before it */
    mode_t mode;
    GBytes *content; /* a link's target ends with a NUL */
} Entry;

static void entry_clear(void *pointer)
{
    Entry *entry = pointer;
    g_free(entry->path);
    g_bytes_unref(entry->content);
}

static GArray *entries_new(void)
{
    GArray *entries = g_array_new(false, false, sizeof(Entry));
    g_array_set_clear_func(entries, entry_clear);
    return entries;
}

static bool has_entry(const GArray *entries, const char *path)
{
    for (unsigned i = 0; i < entries->len; i++)
        if (g_str_equal(g_array_index(entries, Entry, i).path, path))
            return true;
    return false;
}

static void add(GArray *entries, const char *path, mode_t mode, const void *data, size_t size)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!g_str_equal(parent, path) && !has_entry(entries, parent))
        add(entries, parent, S_IFDIR | 0755, NULL, 0);
    Entry entry = {g_strdup(path), mode, g_bytes_new(data, size)};
    g_array_append_val(entries, entry);
}

static void add_folder(GArray *entries, const char *path, mode_t mode)
{
    add(entries, path, S_IFDIR | mode, NULL, 0);
}

static void add_text(GArray *entries, const char *path, const char *text)
{
    add(entries, path, S_IFREG | 0644, text, strlen(text));
}

static bool add_copy(GArray *entries, const char *path, mode_t mode, const char *source,
                     GError **error)
{
    g_autofree char *data = NULL;
    size_t size = 0;
    if (!g_file_get_contents(source, &data, &size, error))
        return false;
    add(entries, path, S_IFREG | mode, data, size);
    return true;
}

static void add_link(GArray *entries, const char *path, const char *target)
{
    add(entries, path, S_IFLNK, target, strlen(target) + 1);
}

/* Copies each of `paths` from below a folder of Hutch's data. */
static bool add_settings(GArray *entries, const char *data, const char *const *paths,
                         GError **error)
{
    g_autofree char *folder = path_of_data(data);
    for (; *paths; paths++) {
        g_autofree char *source = g_strconcat(folder, *paths, NULL);
        if (!add_copy(entries, *paths, 0644, source, error))
            return false;
    }
    return true;
}

static bool list_runtime(const Host *host, GArray *entries, GError **error)
{
    add_folder(entries, "/proc", 0555);
    add_folder(entries, "/sys", 0555);
    add_folder(entries, "/dev", 0755);
    add_folder(entries, GUEST_RUN_FOLDER, 0755);
    add_text(entries, "/etc/hostname", GUEST_HOSTNAME "\n");
    add_text(entries, "/etc/hosts",
             "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 " GUEST_HOSTNAME "\n");
    add_text(entries, "/etc/resolv.conf", "nameserver " NET_DNS_ADDRESS "\n");
    add_text(entries, GUEST_APT_CONFIG, host->apt_config);
    g_autofree char *guest = path_of_program("hutch-guest");
    g_autofree char *desktop = path_of_program("hutch-desktop");
    g_autofree char *browser = path_of_program("hutch-browser");
    g_autofree char *gamepad = path_of_program("hutch-gamepad");
    g_autofree char *gamepad_library = path_of_data("gamepad.so");
    g_autofree char *vr = path_of_program("hutch-vr");
    return add_copy(entries, GUEST_PROGRAM, 0755, guest, error) &&
           add_copy(entries, GUEST_FOLDER "/desktop", 0755, desktop, error) &&
           add_copy(entries, GUEST_FOLDER "/browser", 0755, browser, error) &&
           add_copy(entries, GUEST_FOLDER "/gamepad", 0755, gamepad, error) &&
           add_copy(entries, GUEST_FOLDER "/gamepad.so", 0755, gamepad_library, error) &&
           add_copy(entries, GUEST_FOLDER "/vr", 0755, vr, error) &&
           (!host->certificates ||
            add_copy(entries, GUEST_CERTIFICATES, 0644, host->certificates, error));
}

static bool list_skeleton(const Host *host, GArray *entries, GError **error)
{
    static const char *const settings[] = {"/etc/passwd", "/etc/group", "/etc/nsswitch.conf",
                                           "/etc/profile", NULL};
    add_folder(entries, "/root", 0700);
    add_folder(entries, "/home", 0755);
    add_folder(entries, "/run", 0755);
    add_folder(entries, "/workspace", 0777);
    add_folder(entries, "/tmp", 01777);
    add_folder(entries, "/var/tmp", 01777);
    for (char **path = host->system_paths; *path; path++)
        add(entries, *path,
            g_file_test(*path, G_FILE_TEST_IS_DIR) ? S_IFDIR | 0755 : S_IFREG | 0644, NULL, 0);
    for (char **path = host->system_links; *path; path++) {
        g_autofree char *target = g_file_read_link(*path, error);
        if (!target)
            return false;
        add_link(entries, *path, target);
    }
    return add_settings(entries, "templates/host", settings, error);
}

static char *name_of(const GArray *entries)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (unsigned i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        size_t size = 0;
        const guchar *data = g_bytes_get_data(entry->content, &size);
        g_autofree char *head = g_strdup_printf("%s %o %zu\n", entry->path, entry->mode, size);
        g_checksum_update(checksum, (const guchar *)head, -1);
        g_checksum_update(checksum, data, (gssize)size);
    }
    return g_strndup(g_checksum_get_string(checksum), 16);
}

static bool write_entry(int folder, const Entry *entry, const IdRange *ids)
{
    g_autofree char *path = g_strconcat(UNFINISHED, entry->path, NULL);
    size_t size = 0;
    const void *data = g_bytes_get_data(entry->content, &size);
    auto_fd file = S_ISREG(entry->mode)
                       ? openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                       : -1;
    bool made = S_ISREG(entry->mode)   ? file >= 0 && fd_write(file, data, size, WAIT_FOREVER)
                : S_ISDIR(entry->mode) ? mkdirat(folder, path, 0700) == 0
                                       : symlinkat(data, folder, path) == 0;
    return made && fchownat(folder, path, ids->uid.root, ids->gid.root, AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISLNK(entry->mode) || fchmodat(folder, path, entry->mode & 07777, 0) == 0);
}

/* Returns the layer's path in the home. */
static char *install(Launcher *launcher, const GArray *entries, GError **error)
{
    auto_fd folder = launcher_open_folder(launcher, FOLDER, error);
    g_autofree char *name = name_of(entries);
    if (folder < 0 || (faccessat(folder, UNFINISHED, F_OK, 0) == 0 &&
                       !launcher_remove(launcher, FOLDER "/" UNFINISHED, error)))
        return NULL;
    if (faccessat(folder, name, F_OK, 0) < 0) {
        bool written = true;
        for (unsigned i = 0; written && i < entries->len; i++)
            written =
                write_entry(folder, &g_array_index(entries, Entry, i), launcher_ids(launcher));
        if (!written || syncfs(folder) < 0 || renameat(folder, UNFINISHED, folder, name) < 0)
            return fail_errno_null(error, "cannot write the runtime layer");
    }
    return g_strconcat(FOLDER "/", name, NULL);
}

bool runtime_install(Native *native, GError **error)
{
    g_autoptr(GArray) runtime = entries_new();
    g_autoptr(GArray) skeleton = entries_new();
    Launcher *launcher = native->store->launcher;
    return list_runtime(&native->host, runtime, error) &&
           list_skeleton(&native->host, skeleton, error) &&
           (native->runtime_layer = install(launcher, runtime, error)) &&
           (native->skeleton_layer = install(launcher, skeleton, error));
}

char *runtime_install_driver(Launcher *launcher, const Driver *driver, GError **error)
{
    static const char *const loaders[] = {"/etc/vulkan/icd.d/nvidia_icd.json",
                                          "/etc/glvnd/egl_vendor.d/10_nvidia.json",
                                          "/etc/OpenCL/vendors/nvidia.icd", NULL};
    g_autoptr(GArray) entries = entries_new();
    for (char **pair = driver->files; *pair; pair += 2)
        add_text(entries, pair[1], "");
    for (char **pair = driver->links; *pair; pair += 2)
        add_link(entries, pair[0], pair[1]);
    return add_settings(entries, "templates/gpu", loaders, error)
               ? install(launcher, entries, error)
               : NULL;
}

void runtime_sweep(const Native *native)
{
    auto_fd folder = launcher_open_folder(native->store->launcher, FOLDER, NULL);
    auto_dir *dir = dir_open(folder, ".");
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        g_autofree char *path = g_strconcat(FOLDER "/", entry->d_name, NULL);
        g_autoptr(GError) error = NULL;
        if (!g_str_equal(path, native->runtime_layer) &&
            !g_str_equal(path, native->skeleton_layer) &&
            !launcher_remove(native->store->launcher, path, &error))
            g_warning("%s", error->message);
    }
}

#include "provider/native/containers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/paths.h"
#include "engine/nesting.h"
#include "tree/xattrs.h"
#include "wire/fd.h"

bool containers_check(Provider *provider, GError **error)
{
    if (!provider->has_users)
        return fail(error, ERROR_UNSUPPORTED,
                    "containers need subordinate ids, and hutchd's user has none; `hutch doctor` "
                    "says how to get some");
    return hierarchies_can_delegate(((const Native *)provider)->hierarchies) ||
           fail(
               error, ERROR_UNSUPPORTED,
               "containers need a cgroup, and hutchd has none; `hutch doctor` says how to get one");
}

/* Where it may make mount namespaces, a guest can rename a folder that is mounted on. */
static const char *find_unprotected(const GArray *mounts, const Mount *writable, const char *home)
{
    for (unsigned i = 0; i < mounts->len; i++) {
        const Mount *mount = &g_array_index(mounts, Mount, i);
        if (mount->read_only && path_is_within(mount->destination, writable->destination))
            return mount->source;
    }
    return path_is_within(home, writable->source) ? home : NULL;
}

static bool check_mounts(const GArray *mounts, const char *home, GError **error)
{
    for (unsigned i = 0; mounts && i < mounts->len; i++) {
        const Mount *mount = &g_array_index(mounts, Mount, i);
        const char *inner = mount->read_only ? NULL : find_unprotected(mounts, mount, home);
        if (inner)
            return fail(error, ERROR_INVALID,
                        "a sandbox with containers could replace %s, which lies in the writable "
                        "mount at %s; mount less, or make that one read-only",
                        inner, mount->destination);
        if (path_is_within(mount->destination, GUEST_CONTAINERS_DATA) ||
            path_is_within(GUEST_CONTAINERS_DATA, mount->destination))
            return fail(error, ERROR_INVALID,
                        "cannot mount at %s: " GUEST_CONTAINERS_DATA " holds the containers",
                        mount->destination);
    }
    return true;
}

static bool make_folder(int folder, const char *path, const IdRange *ids)
{
    return mkdirat(folder, path, 0700) == 0 && fchmodat(folder, path, 0755, 0) == 0 &&
           fchownat(folder, path, ids->uid.root, ids->gid.root, 0) == 0;
}

/* It is opaque so that, when snapshots are merged, the newest replaces those before it. */
static bool make_shell(int folder, const IdRange *ids)
{
    if (!make_folder(folder, CONTAINERS_FOLDER, ids) ||
        !make_folder(folder, CONTAINERS_FOLDER GUEST_FOLDER, ids) ||
        !make_folder(folder, CONTAINERS_FOLDER CONTAINERS_SHELL, ids))
        return false;
    auto_fd shell = openat(folder, CONTAINERS_FOLDER CONTAINERS_SHELL, O_RDONLY | O_CLOEXEC);
    return shell >= 0 && fsetxattr(shell, OVERLAY_XATTR("opaque"), "y", 1, 0) == 0;
}

static bool copy_from_snapshot(Launcher *launcher, const Layer *layer, const char *folder,
                               GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    layer_list_folders(layer, builder);
    g_auto(GStrv) layers = g_strv_builder_end(builder);
    g_autofree char *from = g_strconcat(layers[0], CONTAINERS_IN_LAYER, NULL);
    g_autofree char *to = g_strconcat(folder, "/" CONTAINERS_DATA, NULL);
    return launcher_tree(launcher, ORDER_COPY, &(TreeOrder){(char *[]){from, NULL}, to}, NULL,
                         error) ||
           fail_prefix(error, "cannot restore the snapshot's containers: ");
}

static int open_folder(const Native *native, const char *folder)
{
    return openat(native->folder, folder + strlen(MACHINES_FOLDER "/"),
                  O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool make_data(const Native *native, const char *folder, const Layer *layer, GError **error)
{
    Launcher *launcher = native->store->launcher;
    auto_fd dir = open_folder(native, folder);
    if (faccessat(dir, CONTAINERS_FOLDER, F_OK, 0) == 0)
        return true;
    bool restores = layer_is_snapshot(layer);
    if (!make_shell(dir, launcher_ids(launcher)) ||
        (!restores && !make_folder(dir, CONTAINERS_DATA, launcher_ids(launcher))))
        return fail_errno(error, "cannot make a folder for the sandbox's containers");
    return !restores || copy_from_snapshot(launcher, layer, folder, error);
}

bool containers_prepare(Native *native, const char *folder, Cgroup *cgroup, const MachineSpec *spec,
                        GError **error)
{
    return check_mounts(spec->mounts, native->store->home, error) &&
           make_data(native, folder, spec->layer, error) &&
           cgroup_delegate(cgroup, launcher_ids(native->store->launcher), error);
}

char **containers_and_upper(const Native *native, const char *folder)
{
    auto_fd dir = open_folder(native, folder);
    char **trees = g_new0(char *, 3);
    char **next = trees;
    if (faccessat(dir, CONTAINERS_FOLDER, F_OK, 0) == 0)
        *next++ = g_strconcat(folder, "/" CONTAINERS_FOLDER, NULL);
    *next = g_strconcat(folder, "/" UPPER_FOLDER, NULL);
    return trees;
}

#include "launcher/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/userns.h"
#include "wire/fd.h"

typedef struct {
    int tree;
    const char *destination;
} Pending;

Mounts mounts_new(void)
{
    return (Mounts){g_array_new(false, false, sizeof(Pending))};
}

bool mounts_add(Mounts *mounts, int tree, const char *destination, GError **error)
{
    if (tree < 0)
        return fail_errno(error, "cannot mount %s", destination);
    Pending pending = {tree, destination};
    g_array_append_val(mounts->list, pending);
    return true;
}

int mount_copy(int dir, const char *path, unsigned attributes)
{
    auto_fd tree =
        open_tree(dir, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    if (tree < 0 ||
        mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) < 0)
        return -1;
    return fd_steal(&tree);
}

int mount_new(const char *type, const char *const *options, unsigned attributes)
{
    auto_fd context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    for (; options && *options; options += 2)
        if (fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
            return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

static int open_without_links(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static bool show_as_guest_roots(int tree, const Worker *worker, const struct stat *owner,
                                bool writable, GError **error)
{
    auto_fd userns = userns_for_owner(&worker->ids, owner->st_uid, owner->st_gid, error);
    if (userns < 0)
        return false;
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = userns};
    /* Unmapped, a guest reads what anyone may, which is no more than it was given. */
    return mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0 || !writable ||
           fail(
               error, ERROR_UNSUPPORTED,
               "its filesystem cannot be idmapped, which a writable mount needs when Hutch runs as "
               "root (%s); mount it read-only, or run Hutch as its owner",
               g_strerror(errno));
}

static bool add_users(Mounts *mounts, const Worker *worker, char **triple, GError **error)
{
    bool writable = g_str_equal(triple[2], "rw");
    /* hutchd resolved the source once. A guest with a mount above it may have put a link there. */
    auto_fd source = open_without_links(triple[0]);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return fail(error, ERROR_INVALID, "%s",
                    errno == ELOOP ? "it has become a symbolic link" : g_strerror(errno));
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return fail(error, ERROR_INVALID, "it is neither a folder nor a regular file");
    unsigned attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY);
    int tree = mount_copy(source, "", attributes);
    if (!mounts_add(mounts, tree, triple[1], error))
        return false;
    if (!worker->privileged)
        return true;
    mounts->writes_as_host_root |= writable && (status.st_uid == 0 || status.st_gid == 0);
    return show_as_guest_roots(tree, worker, &status, writable, error);
}

bool mounts_add_users(Mounts *mounts, const Worker *worker, char **triples, GError **error)
{
    for (; triples[0] && triples[1] && triples[2]; triples += 3)
        if (!add_users(mounts, worker, triples, error))
            return fail_prefix(error, "cannot mount %s: ", triples[0]);
    return true;
}

static int open_place(const char *path, bool folder)
{
    int place = open_without_links(path);
    if (place >= 0 || errno != ENOENT)
        return place;
    g_autofree char *above = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    auto_fd parent = open_place(above, true);
    if (parent < 0 ||
        (folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0)) < 0)
        return -1;
    return open_without_links(path);
}

static bool attach(const Pending *pending, GError **error)
{
    auto_fd tree = pending->tree;
    struct stat status;
    auto_fd place =
        fstat(tree, &status) == 0 ? open_place(pending->destination, S_ISDIR(status.st_mode)) : -1;
    if (place >= 0 &&
        move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0)
        return true;
    if (errno == ELOOP)
        return fail(error, ERROR_INVALID,
                    "cannot mount at %s: in the sandbox that path has a symbolic link; name the "
                    "place that it leads to",
                    pending->destination);
    if (errno == EINVAL || errno == ENOTDIR || errno == EROFS)
        return fail(error, ERROR_INVALID, "cannot mount at %s: %s", pending->destination,
                    errno == EROFS ? "it is missing, and lies in a read-only mount"
                                   : "a file and a folder cannot take each other's place");
    return fail_errno(error, "cannot mount at %s", pending->destination);
}

bool mounts_attach(Mounts *mounts, GError **error)
{
    for (unsigned i = 0; i < mounts->list->len; i++)
        if (!attach(&g_array_index(mounts->list, Pending, i), error))
            return false;
    g_array_set_size(mounts->list, 0);
    return true;
}

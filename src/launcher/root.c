#include "launcher/root.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "launcher/userns.h"
#include "wire/fd.h"
#include "wire/protocol.h"

enum {
    INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    READ_ONLY = INERT | MOUNT_ATTR_RDONLY,
};

static const struct {
    const char *path;
    unsigned major, minor;
} devices[] = {
    {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
    {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},
};

static const char *const device_links[][2] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

/* What is shown in each place, read-only. /proc/keys would list an ordinary user's own keys. */
static const char *const seals[][2] = {
    {"/proc/sys", "/proc/sys"},  {"/proc/sysrq-trigger", "/proc/sysrq-trigger"},
    {"/proc/irq", "/proc/irq"},  {"/proc/bus", "/proc/bus"},
    {"/proc/keys", "/dev/null"}, {GUEST_FOLDER, GUEST_FOLDER},
};

/* The options name descriptors, in /proc/self/fd. So they are short, need no quoting, and tell a
 * guest nothing about the host. The descriptors stay open until the exec. */
static char *overlay_options(const BootOrder *order, int folder, GError **error)
{
    g_autoptr(GString) options = g_string_new("userxattr,volatile,lowerdir=");
    for (char **layer = order->layers; *layer; layer++) {
        int fd = open(*layer, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            return fail_errno_null(error, "cannot open the layer %s", *layer);
        g_string_append_printf(options, layer == order->layers ? "%d" : ":%d", fd);
    }
    g_string_append_printf(options, ",upperdir=%d/" UPPER_FOLDER ",workdir=%d/" WORK_FOLDER, folder,
                           folder);
    return g_string_free(g_steal_pointer(&options), false);
}

/* The overlay is mounted over its own work folder, which nothing else needs to reach. */
static bool mount_overlay(int folder, const char *options, GError **error)
{
    g_autofree char *place = g_strdup_printf("%d/" WORK_FOLDER, folder);
    if (chdir("/proc/self/fd") < 0 || mount("overlay", place, "overlay", MS_NODEV, options) < 0 ||
        chdir(place) < 0)
        return fail_errno(error, "cannot mount the overlay");
    /* Where it cannot write its work folder, an overlay mounts read-only instead of failing. */
    if (access(".", W_OK) < 0)
        return fail(error, ERROR_DISK_FULL, "the overlay cannot be written to; is the disk full?");
    return true;
}

/* A `number` of 0 is that of a device whose numbers the host chooses. */
static int copy_device(const char *path, dev_t number)
{
    auto_fd tree = mount_copy(AT_FDCWD, path, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0)
        return -1;
    errno = ENODEV;
    bool genuine = S_ISCHR(status.st_mode) && (!number || status.st_rdev == number);
    return genuine ? fd_steal(&tree) : -1;
}

static bool add_devices(Mounts *mounts, const BootOrder *order, GError **error)
{
    g_autofree char *size = g_strdup_printf("%" PRIu64, order->shared_memory);
    const char *const dev[] = {"mode", "755", "size", size, NULL};
    const char *const pts[] = {"ptmxmode", "666", "mode", "620", "max", "256", NULL};
    if (!mounts_add(mounts, mount_new("tmpfs", dev, INERT), "/dev", error) ||
        !mounts_add(mounts, mount_new("devpts", pts, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC),
                    "/dev/pts", error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
        if (!mounts_add(mounts,
                        copy_device(devices[i].path, makedev(devices[i].major, devices[i].minor)),
                        devices[i].path, error))
            return false;
    for (char **path = order->devices; *path; path++)
        if (!mounts_add(mounts, copy_device(*path, 0), *path, error))
            return false;
    return true;
}

int root_new_proc(void)
{
    return mount_new("proc", NULL, INERT | MOUNT_ATTR_NOEXEC);
}

/* The kernel gives a user namespace these only while the host's own are in full view. */
static bool add_kernel_files(Mounts *mounts, int proc, GError **error)
{
    if (!mounts_add(mounts, proc, "/proc", error))
        return false;
    int sys = mount_new("sysfs", NULL, READ_ONLY | MOUNT_ATTR_NOEXEC);
    /* A container may hide parts of /sys. Programs do without it. */
    return (sys < 0 && errno == EPERM) || mounts_add(mounts, sys, "/sys", error);
}

static bool add_system_paths(Mounts *mounts, char **paths, GError **error)
{
    for (; *paths; paths++) {
        int tree = mount_copy(AT_FDCWD, *paths, READ_ONLY);
        if ((tree >= 0 || errno != ENOENT) && !mounts_add(mounts, tree, *paths, error))
            return false;
    }
    return true;
}

static bool add_driver_files(Mounts *mounts, char **pairs, GError **error)
{
    for (; pairs[0] && pairs[1]; pairs += 2)
        if (!mounts_add(mounts, mount_copy(AT_FDCWD, pairs[0], READ_ONLY), pairs[1], error))
            return false;
    return true;
}

static bool add_covers(Mounts *mounts, char **paths, GError **error)
{
    for (; *paths; paths++)
        if (!mounts_add(mounts, mount_new("tmpfs", NULL, READ_ONLY), *paths, error))
            return false;
    return true;
}

bool root_pivot(GError **error)
{
    return (syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
            chdir("/") == 0) ||
           fail_errno(error, "cannot pivot into the sandbox's root");
}

static bool furnish_dev(GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(device_links); i++)
        if (symlink(device_links[i][1], device_links[i][0]) < 0)
            return fail_errno(error, "cannot make %s", device_links[i][0]);
    return (mkdir("/dev/shm", 0) == 0 && chmod("/dev/shm", 01777) == 0) ||
           fail_errno(error, "cannot make /dev/shm");
}

static bool add_seals(Mounts *mounts, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(seals); i++)
        if (access(seals[i][0], F_OK) == 0 &&
            !mounts_add(mounts, mount_copy(AT_FDCWD, seals[i][1], MOUNT_ATTR_RDONLY), seals[i][0],
                        error))
            return false;
    return true;
}

bool root_enter(const Worker *worker, const BootOrder *order, int folder, int proc, Mounts *users,
                GError **error)
{
    /* Under root the home is closed to guest root, so all that is in it is opened first. */
    Mounts system = mounts_new();
    Mounts last = mounts_new();
    g_autofree char *options = overlay_options(order, folder, error);
    if (!options || !add_system_paths(&system, order->system_paths, error) ||
        !add_driver_files(&system, order->driver_files, error) ||
        !(worker->privileged || mounts_add_users(users, worker, order->mounts, error)) ||
        !userns_become_root(&worker->ids, error) || !add_covers(users, order->covers, error) ||
        !add_kernel_files(&system, proc, error) || !add_devices(&system, order, error))
        return false;
    auto_fd run = mount_copy(folder, RUN_FOLDER, INERT | MOUNT_ATTR_NOEXEC);
    if (run < 0)
        return fail_errno(error, "cannot mount " GUEST_RUN_FOLDER);

    return mount_overlay(folder, options, error) && root_pivot(error) &&
           mounts_attach(&system, error) && furnish_dev(error) && mounts_attach(users, error) &&
           add_seals(&last, error) && mounts_add(&last, fd_steal(&run), GUEST_RUN_FOLDER, error) &&
           mounts_attach(&last, error);
}

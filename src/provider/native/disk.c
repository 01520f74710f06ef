#include "provider/native/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "wire/fd.h"

static bool order(const Native *native, OrderType type, const char *handle, GError **error)
{
    g_autofree char *image = g_strconcat(DISKS_FOLDER "/", handle, NULL);
    g_autofree char *folder = g_strconcat(MACHINES_FOLDER "/", handle, NULL);
    TreeOrder places = {(char *[]){image, NULL}, folder};
    return launcher_tree(native->store->launcher, type, &places, NULL, error);
}

static bool is_mounted(const Native *native, const char *handle)
{
    struct statx status;
    return statx(native->folder, handle, 0, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool make_image(const Native *native, const char *handle, uint64_t size, GError **error)
{
    auto_fd image = openat(native->disks, handle, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (image >= 0 && ftruncate(image, (off_t)size) == 0) ||
           fail_errno(error, "cannot make an image");
}

/* If the host has no room for a block of a sparse image, what was already written in it is lost. */
static bool reserve(const Native *native, const char *handle, uint64_t size, GError **error)
{
    auto_fd image = openat(native->disks, handle, O_WRONLY | O_CLOEXEC);
    /* An attempt that fails fills the disk for a moment. */
    struct statvfs host;
    if (fstatvfs(image, &host) == 0 && host.f_bavail * host.f_frsize < size)
        return fail(error, ERROR_DISK_FULL,
                    "a sandbox that stays takes all of its disk limit at once, and the home has "
                    "less than that free; lower the limit, or make room");
    return fallocate(image, 0, 0, (off_t)size) == 0 || errno == EOPNOTSUPP ||
           fail_errno(error, "cannot take the room for the sandbox's disk");
}

bool disk_create(const Native *native, const char *handle, const MachineSpec *spec, GError **error)
{
    g_autoptr(GError) why = NULL;
    uint64_t size = spec->resources.disk;
    if (!size || geteuid() != 0 ||
        (make_image(native, handle, size, &why) && order(native, ORDER_FORMAT_DISK, handle, &why) &&
         disk_mount(native, handle, &why)))
        return !spec->lasts || !disk_exists(native, handle) || reserve(native, handle, size, error);
    /* Neither says what the host can do, and a worker that was cut off may have mounted it. */
    bool is_full = store_is_full(native->store);
    if (is_full || launcher_was_cut_off(why))
        return fail(error, is_full ? ERROR_DISK_FULL : ERROR_INTERNAL,
                    "cannot make the sandbox's disk: %s", why->message);
    g_message("a sandbox's disk limit is soft: %s", why->message);
    disk_remove(native, handle);
    return true;
}

bool disk_exists(const Native *native, const char *handle)
{
    return faccessat(native->disks, handle, F_OK, 0) == 0;
}

bool disk_is_in_use(const Native *native, const char *handle)
{
    auto_fd image = openat(native->disks, handle, O_RDONLY | O_CLOEXEC);
    return image >= 0 && flock(image, LOCK_SH | LOCK_NB) < 0;
}

bool disk_mount(const Native *native, const char *handle, GError **error)
{
    return !disk_exists(native, handle) || is_mounted(native, handle) ||
           order(native, ORDER_MOUNT_DISK, handle, error);
}

static bool flush(const Native *native, const char *handle, GError **error)
{
    auto_fd top = openat(native->folder, handle, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (top >= 0 && syncfs(top) == 0) || fail_errno(error, "cannot write the sandbox's disk");
}

bool disk_unmount(const Native *native, const char *handle, bool durably, GError **error)
{
    return !is_mounted(native, handle) || ((!durably || flush(native, handle, error)) &&
                                           order(native, ORDER_UNMOUNT_DISK, handle, error));
}

uint64_t disk_size_unmounted(const Native *native, const char *handle)
{
    struct stat image;
    return fstatat(native->disks, handle, &image, 0) == 0 && !is_mounted(native, handle)
               ? (uint64_t)image.st_blocks * S_BLKSIZE
               : 0;
}

uint64_t disks_size_unmounted(const Native *native)
{
    uint64_t size = 0;
    auto_dir *dir = dir_open(native->disks, ".");
    for (const struct dirent *entry; dir && (entry = dir_next(dir));)
        size += disk_size_unmounted(native, entry->d_name);
    return size;
}

void disk_remove(const Native *native, const char *handle)
{
    unlinkat(native->disks, handle, 0);
}

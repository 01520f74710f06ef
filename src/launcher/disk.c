#include "launcher/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    LOOP_PATIENCE_MS = 10000,
    BLOCK_SIZE_BYTES = 4096,
};

static bool read_order(const Worker *worker, TreeOrder *order, GError **error)
{
    return (record_get(worker->order, tree_order_members, order) && order->from[0]) ||
           fail(error, ERROR_INTERNAL, "an order about a disk names no image");
}

bool order_format_disk(const Worker *worker, GError **error)
{
    TreeOrder order;
    if (!read_order(worker, &order, error))
        return false;
    /* The image is all holes, which read as the zeroes that would be written. */
    g_autofree char *options =
        g_strdup_printf("root_owner=%u:%u,lazy_itable_init=1,lazy_journal_init=1,nodiscard",
                        worker->ids.uid.root, worker->ids.gid.root);
    char *argv[] = {"/sbin/mkfs.ext4", "-qF", "-m0",   "-b4096",      "-i8192",
                    "-O^resize_inode", "-E",  options, order.from[0], NULL};
    g_autofree char *complaint = NULL;
    int status = 0;
    return g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &complaint,
                        &status, error) &&
           (status == 0 || fail(error, ERROR_UNSUPPORTED, "%s", g_strstrip(complaint))) &&
           answer_done(worker->socket, -1, 0, error);
}

/* The device lets go of the image when its last user has gone. */
static int attach(int image)
{
    auto_fd control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    int number = control >= 0 ? ioctl(control, LOOP_CTL_GET_FREE) : -1;
    g_autofree char *path = g_strdup_printf("/dev/loop%d", number);
    auto_fd device = number >= 0 ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct loop_config config = {
        (unsigned)image, BLOCK_SIZE_BYTES, {.lo_flags = LO_FLAGS_AUTOCLEAR}};
    return device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0 ? fd_steal(&device) : -1;
}

static int find_attached(int image)
{
    struct stat wanted;
    glob_t devices = {0};
    if (fstat(image, &wanted) == 0)
        glob("/dev/loop[0-9]*", GLOB_NOSORT, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        auto_fd device = open(devices.gl_pathv[i], O_RDWR | O_CLOEXEC);
        struct loop_info64 info;
        if (device >= 0 && ioctl(device, LOOP_GET_STATUS64, &info) == 0 &&
            info.lo_device == wanted.st_dev && info.lo_inode == wanted.st_ino)
            return fd_steal(&device);
    }
    errno = EBUSY;
    return -1;
}

/* Two devices on one image would ruin it. A device keeps the open file, and so its lock. */
static int open_device(const char *path)
{
    auto_fd image = open(path, O_RDWR | O_CLOEXEC);
    Wait patience = wait_at_most(WAIT_FOREVER, LOOP_PATIENCE_MS);
    while (image >= 0) {
        int device = flock(image, LOCK_EX | LOCK_NB) == 0 ? attach(image) : find_attached(image);
        if (device >= 0 || errno != EBUSY || !wait_sleep(patience, 1))
            return device;
    }
    return -1;
}

bool order_mount_disk(const Worker *worker, GError **error)
{
    TreeOrder order;
    if (!read_order(worker, &order, error))
        return false;
    auto_fd device = open_device(order.from[0]);
    if (device < 0 ||
        mount(fd_path(device).text, order.to, "ext4", MS_NOSUID | MS_NODEV, "noinit_itable") < 0)
        return fail_errno(error, "cannot mount the sandbox's disk on a loop device");
    return answer_done(worker->socket, -1, 0, error);
}

bool order_unmount_disk(const Worker *worker, GError **error)
{
    TreeOrder order;
    /* EINVAL says that nothing is mounted there. */
    return read_order(worker, &order, error) &&
           (umount2(order.to, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 || errno == EINVAL ||
            fail_errno(error, "cannot unmount the sandbox's disk")) &&
           answer_done(worker->socket, -1, 0, error);
}

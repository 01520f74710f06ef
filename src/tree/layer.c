/* Lays one overlay layer over another. A copy is the case of an empty layer below, and no links. */
#include "tree/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tree/layer.h"
#include "tree/xattrs.h"
#include "wire/fd.h"

typedef struct {
    bool merging;
    Trail trail; /* in step with the walk */

    /* A passing folder at the top that holds one link to each copy of a hard-linked file, named by
     * the original's inode. Later links are made from there, however long the first one's path. */
    int shelf;
    char shelf_name[32];
} Target;

static void target_clear(Target *target)
{
    trail_clear(&target->trail);
    fd_close(&target->shelf);
}

static int open_folder(int dir, const char *name)
{
    return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_file(int dir, const char *name)
{
    return openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* A change of owner clears set-id bits and capabilities, so it comes first. */
static bool copy_attributes(int from, int to, const struct stat *status)
{
    return fchown(to, status->st_uid, status->st_gid) == 0 && xattrs_copy(from, to) &&
           fchmod(to, status->st_mode & ALLPERMS) == 0 &&
           futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

static bool copy_data(int from, int to, off_t size)
{
    if (size == 0 || ioctl(to, FICLONE, from) == 0)
        return true;
    off_t at = 0;
    while (at < size) {
        off_t start = lseek(from, at, SEEK_DATA);
        off_t end = start < 0 ? -1 : lseek(from, start, SEEK_HOLE);
        if (end < 0)
            return errno == ENXIO && ftruncate(to, size) == 0;
        at = start;
        if (lseek(to, at, SEEK_SET) < 0 || sendfile(to, from, &at, (size_t)(end - at)) < 0)
            return false;
    }
    return true;
}

static bool copy_file(const Walk *walk, int dir)
{
    auto_fd from = open_file(walk->dir, walk->name);
    if (from < 0)
        return false;
    auto_fd to = openat(dir, walk->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to >= 0 && copy_data(from, to, walk->status.st_size) &&
           copy_attributes(from, to, &walk->status);
}

static bool copy_symlink(const Walk *walk, int dir)
{
    char text[PATH_MAX];
    ssize_t length = readlinkat(walk->dir, walk->name, text, sizeof text - 1);
    if (length < 0)
        return false;
    text[length] = '\0';
    return symlinkat(text, dir, walk->name) == 0;
}

static bool copy_inode(const Walk *walk, int dir)
{
    const struct stat *status = &walk->status;
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    if (S_ISREG(status->st_mode))
        return copy_file(walk, dir);
    bool is_link = S_ISLNK(status->st_mode);
    bool made = is_link ? copy_symlink(walk, dir)
                        : mknodat(dir, walk->name, status->st_mode & S_IFMT, status->st_rdev) == 0;
    return made &&
           fchownat(dir, walk->name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           (is_link || fchmodat(dir, walk->name, status->st_mode & ALLPERMS, 0) == 0) &&
           utimensat(dir, walk->name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool open_shelf(Target *target)
{
    if (target->shelf >= 0)
        return true;
    snprintf(target->shelf_name, sizeof target->shelf_name, ".links-%08x%08x", arc4random(),
             arc4random());
    if (mkdirat(target->trail.start, target->shelf_name, 0700) == 0)
        target->shelf = open_folder(target->trail.start, target->shelf_name);
    return target->shelf >= 0;
}

static bool copy_entry(const Walk *walk, Target *target)
{
    int dir = trail_dir(&target->trail);
    if (walk->status.st_nlink < 2)
        return copy_inode(walk, dir);
    char key[40];
    snprintf(key, sizeof key, "%jx-%jx", (uintmax_t)walk->status.st_dev,
             (uintmax_t)walk->status.st_ino);
    if (!open_shelf(target))
        return false;
    if (linkat(target->shelf, key, dir, walk->name, 0) == 0)
        return true;
    /* The last link of a file that has as many as the filesystem allows is the shelf's. */
    if (errno == EMLINK)
        return renameat(target->shelf, key, dir, walk->name) == 0;
    return errno == ENOENT && copy_inode(walk, dir) &&
           linkat(dir, walk->name, target->shelf, key, 0) == 0;
}

static bool is_device_whiteout(const Walk *walk)
{
    return S_ISCHR(walk->status.st_mode) && walk->status.st_rdev == 0;
}

/* Since Linux 6.7. These also need a mark on their folder, so they become the older kind. */
static bool is_xattr_whiteout(const Walk *walk)
{
    if (!S_ISREG(walk->status.st_mode) || walk->status.st_size > 0)
        return false;
    auto_fd fd = open_file(walk->dir, walk->name);
    return fd >= 0 && fgetxattr(fd, OVERLAY_XATTR("whiteout"), NULL, 0) >= 0;
}

/* After a merge no other layer may have the folder, and an overlay lists such a folder as it is,
 * whiteouts included, unless it has an origin. An empty origin ties it to no mount. */
static bool hide_whiteouts(int folder)
{
    return fsetxattr(folder, OVERLAY_XATTR("origin"), "", 0, 0) == 0;
}

bool is_whiteout(const Walk *walk)
{
    return is_device_whiteout(walk) || is_xattr_whiteout(walk);
}

bool is_opaque(int folder)
{
    char mark = 0;
    return fgetxattr(folder, OVERLAY_XATTR("opaque"), &mark, 1) == 1 && mark == 'y';
}

static bool lay_folder(Walk *walk, Target *target)
{
    int dir = trail_dir(&target->trail);
    if (!walk_enter(walk))
        return false;
    /* An overlay ignores the mark on a layer's top folder. */
    if (walk->depth == 0)
        return xattrs_clear(dir);
    struct stat below;
    bool exists = fstatat(dir, walk->name, &below, AT_SYMLINK_NOFOLLOW) == 0;
    /* A file or whiteout hid the layers under it, and the folder in its place must too. */
    bool opaque = is_opaque(walk->folder) || (exists && !S_ISDIR(below.st_mode));
    if (exists && opaque && !tree_remove(dir, walk->name))
        return false;
    if ((!exists || opaque) && mkdirat(dir, walk->name, 0700) < 0)
        return false;
    return trail_descend(&target->trail, walk->name) && xattrs_clear(trail_dir(&target->trail)) &&
           (!opaque ||
            fsetxattr(trail_dir(&target->trail), OVERLAY_XATTR("opaque"), "y", 1, 0) == 0);
}

static bool lay_entry(Walk *walk, void *context)
{
    Target *target = context;
    int dir = trail_dir(&target->trail);
    if (S_ISDIR(walk->status.st_mode))
        return lay_folder(walk, target);
    if (target->merging && !tree_remove(dir, walk->name))
        return false;
    bool converts = is_xattr_whiteout(walk);
    if (target->merging && (converts || is_device_whiteout(walk)) && !hide_whiteouts(dir))
        return false;
    if (converts)
        return mknodat(dir, walk->name, S_IFCHR, 0) == 0;
    if (!target->merging)
        return copy_entry(walk, target);
    return linkat(walk->dir, walk->name, dir, walk->name, 0) == 0 ||
           (errno == EMLINK && copy_entry(walk, target));
}

static bool finish_folder(Walk *walk, void *context)
{
    Target *target = context;
    if (walk->depth == 0 && target->shelf >= 0 &&
        !tree_remove(target->trail.start, target->shelf_name))
        return false;
    auto_fd left = -1;
    return copy_attributes(walk->folder, trail_dir(&target->trail), &walk->status) &&
           (walk->depth == 0 || trail_ascend(&target->trail, &left));
}

static bool lay(int from, int to, bool merging)
{
    auto_fd top = open_folder(to, ".");
    __attribute__((cleanup(target_clear))) Target target = {merging, {top}, .shelf = -1};
    return top >= 0 && walk_tree(from, ".", lay_entry, finish_folder, &target);
}

bool tree_copy(int from, int to)
{
    return lay(from, to, false);
}

bool tree_merge(int from, int to)
{
    return lay(from, to, true);
}

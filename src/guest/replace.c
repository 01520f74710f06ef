#include "guest/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/identity.h"
#include "wire/channel.h"
#include "wire/fd.h"

static bool fill(int fd, const FileRequest *request, Source source)
{
    /* A device that takes no more, such as a terminal, may stay that way for ever. */
    const Wait never = {.deadline = 0, .cancel_fd = -1};
    char data[CHUNK_SIZE];
    ssize_t got;
    while ((got = source_fill(source, data, sizeof data)) > 0)
        if (!fd_write(fd, data, (size_t)got, never))
            return fail_with(errno == ETIMEDOUT ? EBUSY : errno);
    return got == 0 && (!(request->flags & FILE_SET_MODE) || fchmod(fd, request->mode) == 0);
}

static bool write_in_place(const char *path, const FileRequest *request, Source source)
{
    int how = request->flags & FILE_APPEND ? O_APPEND : O_TRUNC;
    mode_t mode = request->flags & FILE_SET_MODE ? 0600 : 0666;
    auto_fd fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | how, mode);
    return fd >= 0 && fill(fd, request, source);
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `old` is NULL for a new file, and else `old_path` opens it. */
static bool write_beside(const char *path, const char *folder, const struct statx *old,
                         const char *old_path, const FileRequest *request, Source source)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s/.hutch-XXXXXX", folder) >= PATH_MAX)
        return fail_with(ENAMETOOLONG);
    /* A user who may write a file cannot always add one to its folder, or give that one away. */
    auto_fd fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return old && errno == EACCES && write_in_place(old_path, request, source);
    if (old && fchown(fd, old->stx_uid, old->stx_gid) < 0)
        return unlink(temporary) == 0 && write_in_place(old_path, request, source);
    mode_t mode = old ? old->stx_mode & 07777 : usual_mode();
    if (fill(fd, request, source) && ((request->flags & FILE_SET_MODE) || fchmod(fd, mode) == 0) &&
        rename(temporary, path) == 0)
        return true;
    int number = errno;
    unlink(temporary);
    return fail_with(number);
}

bool replace_file(const FileRequest *request, Source source)
{
    auto_free char *resolved = realpath(request->path, NULL);
    const char *path = resolved ? resolved : request->path;
    auto_free char *copy = strdup(path);
    const char *folder = copy ? dirname(copy) : NULL;
    struct statx old;
    bool exists = statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &old) == 0;
    if (!folder || (!exists && errno != ENOENT))
        return false;
    if (exists ? S_ISDIR(old.stx_mode) : *path && path[strlen(path) - 1] == '/')
        return fail_with(EISDIR);
    if (!exists && !make_folders(folder))
        return false;

    /* No rename can stand in for these: a device, a dangling link, a file that is mounted. */
    bool special = exists && (!S_ISREG(old.stx_mode) || old.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    if (special || (request->flags & FILE_APPEND))
        return write_in_place(path, request, source);
    return (!exists || access(path, W_OK) == 0) &&
           write_beside(path, folder, exists ? &old : NULL, path, request, source);
}

/* Two that append to a missing file both keep what they wrote. */
static bool make_empty(const Spot *spot, const FileRequest *request)
{
    mode_t mode = request->flags & FILE_SET_MODE ? 0600 : 0666;
    return mknodat(spot->dir, spot->name, S_IFREG | mode, 0) == 0 || errno == EEXIST;
}

bool replace_at(const Spot *spot, const FileRequest *request, Source source)
{
    bool appends = request->flags & FILE_APPEND;
    if (fchdir(spot->dir) < 0 || (appends && !make_empty(spot, request)))
        return false;
    struct stat status;
    auto_fd pin = fence_pin(spot->dir, spot->name, &status);
    if (pin < 0)
        return errno == ENOENT && !appends &&
               write_beside(spot->name, ".", NULL, NULL, request, source);
    if (!S_ISREG(status.st_mode) || (status.st_mode & (S_ISUID | S_ISGID)))
        return fail_with(S_ISDIR(status.st_mode) ? EISDIR : EPERM);
    FdPath pinned = fd_path(pin);
    if (appends)
        return write_in_place(pinned.text, request, source);
    struct statx old = {
        .stx_uid = status.st_uid, .stx_gid = status.st_gid, .stx_mode = status.st_mode};
    return access(pinned.text, W_OK) == 0 &&
           write_beside(spot->name, ".", &old, pinned.text, request, source);
}

#include "tree/xattrs.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "wire/fd.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool xattr_is_reserved(const char *name)
{
    return starts_with(name, OVERLAY_XATTR("")) || starts_with(name, "trusted.overlay.") ||
           (starts_with(name, "security.") && strcmp(name, "security.capability") != 0);
}

/* An overlay stores what a guest sets as user.overlay.X, for an overlay of its own, escaped. */
static bool is_own(const char *name)
{
    return !xattr_is_reserved(name) || starts_with(name, OVERLAY_XATTR("overlay."));
}

static bool each_own(int from, int to, bool (*act)(int from, int to, const char *name))
{
    ssize_t size = flistxattr(from, NULL, 0);
    if (size <= 0)
        return size == 0 || errno == ENOTSUP;
    auto_free char *names = malloc(XATTR_LIST_MAX);
    size = names ? flistxattr(from, names, XATTR_LIST_MAX) : -1;
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        if (is_own(names + at) && !act(from, to, names + at))
            return false;
    return size >= 0;
}

static bool remove_one(int from, int to, const char *name)
{
    (void)to;
    return fremovexattr(from, name) == 0;
}

static bool copy_one(int from, int to, const char *name)
{
    auto_free char *value = malloc(XATTR_SIZE_MAX);
    ssize_t size = value ? fgetxattr(from, name, value, XATTR_SIZE_MAX) : -1;
    /* The kernel lets an empty security.capability be set, and then refuses to read it. */
    if (size < 0)
        return errno == EINVAL || errno == ENODATA;
    return fsetxattr(to, name, value, (size_t)size, 0) == 0;
}

bool xattrs_clear(int fd)
{
    return each_own(fd, -1, remove_one);
}

bool xattrs_copy(int from, int to)
{
    return each_own(from, to, copy_one);
}

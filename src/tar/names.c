#include "tar/names.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    LINKS_MAX = 40 /* as in the kernel */
};

/* Cuts the next part off `*rest`, passing over empty ones and ".". NULL at the end. */
static char *next_part(char **rest)
{
    char *part = NULL;
    do
        part = strsep(rest, "/");
    while (part && (!*part || strcmp(part, ".") == 0));
    return part;
}

static void drop_last_part(char *path)
{
    char *slash = strrchr(path, '/');
    *(slash ? slash : path) = '\0';
}

bool name_append(char *path, const char *part)
{
    size_t length = strlen(path);
    if (length + (length > 0) + strlen(part) >= PATH_MAX)
        return fail_with(ENAMETOOLONG);
    if (length > 0 && *part)
        path[length++] = '/';
    strcpy(path + length, part);
    return true;
}

bool name_clean(const char *name, char *clean)
{
    char parts[PATH_MAX];
    char *rest = strcpy(parts, name);
    *clean = '\0';
    for (const char *part; (part = next_part(&rest));) {
        if (strcmp(part, "..") != 0)
            name_append(clean, part);
        else if (*clean)
            drop_last_part(clean);
        else
            return false;
    }
    return true;
}

bool name_has_dot_dot(const char *name)
{
    for (const char *at = name; (at = strstr(at, "..")); at++)
        if ((at == name || at[-1] == '/') && (at[2] == '\0' || at[2] == '/'))
            return true;
    return false;
}

const char *name_split(const char *path, char *parent)
{
    drop_last_part(strcpy(parent, path));
    return basename(path);
}

bool name_is_reserved(const char *path)
{
    static const char *const reserved[] = {"proc", "sys", "dev", ".hutch"};
    size_t length = strcspn(path, "/");
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (strlen(reserved[i]) == length && memcmp(reserved[i], path, length) == 0)
            return true;
    return false;
}

bool name_resolve(int root, char *path)
{
    char parts[PATH_MAX];
    char *rest = strcpy(parts, path);
    int links = 0;
    *path = '\0';
    for (const char *part; (part = next_part(&rest));) {
        if (strcmp(part, "..") == 0) {
            drop_last_part(path);
            continue;
        }
        if (!name_append(path, part))
            return false;
        char target[PATH_MAX];
        ssize_t length = name_is_reserved(path) ? -1 : readlinkat(root, path, target, PATH_MAX - 1);
        if (length <= 0)
            continue;
        target[length] = '\0';
        if (++links > LINKS_MAX)
            return fail_with(ELOOP);
        if (rest && !name_append(target, rest))
            return false;
        rest = strcpy(parts, target);
        drop_last_part(path);
        if (*target == '/')
            *path = '\0';
    }
    return true;
}

int name_open_own_folder(int dir, const char *name)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(dir, name, flags);
    if (fd < 0 && errno == EACCES && fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(dir, name, flags);
    return fd;
}

static int open_part(int dir, const char *name, bool create)
{
    auto_fd fd = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT || !create)
        return fd_steal(&fd);
    if (mkdirat(dir, name, 0755) < 0 && errno != EEXIST)
        return -1;
    fd = name_open_own_folder(dir, name);
    return fd >= 0 && fchmod(fd, 0755) == 0 ? fd_steal(&fd) : -1;
}

int name_open_folder(int root, const char *path, bool create)
{
    char parts[PATH_MAX];
    char *rest = strcpy(parts, path);
    int dir = open_part(root, *path ? next_part(&rest) : ".", create);
    for (const char *part; dir >= 0 && (part = next_part(&rest));) {
        auto_fd parent = dir;
        dir = open_part(parent, part, create);
    }
    return dir;
}

#include "guest/fence.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wire/fd.h"

#define ACCESS(name) LANDLOCK_ACCESS_FS_##name

enum {
    GOVERNED = (ACCESS(MAKE_SYM) << 1) - 1, /* all that the first Landlock knew */
    READING = ACCESS(READ_FILE) | ACCESS(READ_DIR),
    /* No symbolic links: one would mislead an admin who opens these folders later. */
    CHANGING = ACCESS(WRITE_FILE) | ACCESS(REMOVE_DIR) | ACCESS(REMOVE_FILE) | ACCESS(MAKE_DIR) |
               ACCESS(MAKE_REG),
    LINKS_MAX = 40,
    TRIES_MAX = 64,
};

void spot_clear(Spot *spot)
{
    fd_close(&spot->dir);
}

static int open_top(const FenceFolder *folder)
{
    return open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool fence_raise(const Setting *setting, bool may_change)
{
    struct landlock_ruleset_attr governed = {.handled_access_fs = GOVERNED};
    auto_fd rules = (int)syscall(SYS_landlock_create_ruleset, &governed, sizeof governed, 0);
    for (size_t i = 0; rules >= 0 && i < setting->fence_size; i++) {
        auto_fd top = open_top(&setting->fence[i]);
        struct landlock_path_beneath_attr rule = {
            READING | (may_change && setting->fence[i].writable ? CHANGING : 0), top};
        if (top >= 0 &&
            syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
            return false;
    }
    return rules >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_landlock_restrict_self, rules, 0) == 0;
}

/* Adds `path` to the absolute `whole`, in which "" stands for the root. Nothing is looked up, so
 * that no answer depends on what exists outside. */
static bool append_plainly(char whole[PATH_MAX], const char *path)
{
    size_t length = *path == '/' ? 0 : strlen(whole);
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        if (size == 2 && path[0] == '.' && path[1] == '.') {
            while (length && whole[--length] != '/')
                continue;
        } else if (size > 1 || *path != '.') {
            if (length + 1 + size >= PATH_MAX)
                return fail_with(ENAMETOOLONG);
            whole[length++] = '/';
            memcpy(whole + length, path, size);
            length += size;
        }
    }
    whole[length] = '\0';
    return true;
}

/* The innermost folder that the path is spelled in, and the path from there. This only chooses
 * where the kernel is to start. */
static const FenceFolder *choose_folder(const Setting *setting, const char *whole,
                                        char rest[PATH_MAX])
{
    const FenceFolder *chosen = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < setting->fence_size; i++) {
        char top[PATH_MAX] = "";
        size_t length = append_plainly(top, setting->fence[i].path) ? strlen(top) : 0;
        if (length > longest && !strncmp(whole, top, length) && strchr("/", whole[length])) {
            chosen = &setting->fence[i];
            longest = length;
        }
    }
    if (chosen)
        stpcpy(stpcpy(rest, "."), whole + longest);
    return chosen;
}

static int open_beneath(int top, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    /* A rename anywhere on the host can make the kernel unsure of a link's "..". */
    for (int tries = 1;; tries++) {
        int fd = (int)syscall(SYS_openat2, top, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN || tries == TRIES_MAX)
            return fd;
    }
}

/* `path` starts with ".", and is as it was afterwards. */
static int make_beneath(int top, char *path)
{
    auto_fd dir = open_beneath(top, ".");
    for (char *name = path + 1; dir >= 0 && *name;) {
        char *end = strchrnul(++name, '/');
        char kept = *end;
        *end = '\0';
        bool there = !*name || mkdirat(dir, name, 0777) == 0 || errno == EEXIST;
        fd_close(&dir);
        dir = there ? open_beneath(top, path) : -1;
        *end = kept;
        name = end;
    }
    return fd_steal(&dir);
}

/* Opens the folder of `path`, and cuts `path` down to that. */
static bool open_spot(int top, char *path, unsigned how, Spot *spot)
{
    char *slash = strrchr(path, '/');
    bool has_name = slash && slash[1] && strcmp(slash, "/..") != 0;
    if (snprintf(spot->name, sizeof spot->name, "%s", has_name ? slash + 1 : ".") > NAME_MAX)
        return fail_with(ENAMETOOLONG);
    if (has_name)
        *slash = '\0';
    fd_close(&spot->dir);
    spot->dir = open_beneath(top, path);
    if (spot->dir < 0 && errno == ENOENT && (how & FENCE_MAKE_PARENTS))
        spot->dir = make_beneath(top, path);
    return spot->dir >= 0;
}

static bool resolve(int top, char path[PATH_MAX], unsigned how, Spot *spot)
{
    for (int links = 0; links < LINKS_MAX; links++) {
        char target[PATH_MAX] = "";
        if (!open_spot(top, path, how, spot))
            return false;
        if (!(how & FENCE_FOLLOW) || readlinkat(spot->dir, spot->name, target, PATH_MAX - 1) < 0)
            return true;
        if (*target == '/')
            return fail_with(EXDEV);
        size_t length = strlen(path);
        if ((size_t)snprintf(path + length, PATH_MAX - length, "/%s", target) >= PATH_MAX - length)
            return fail_with(ENAMETOOLONG);
    }
    return fail_with(ELOOP);
}

bool fence_locate(const Setting *setting, const char *workdir, const char *path, unsigned how,
                  Spot *spot)
{
    char whole[PATH_MAX] = "";
    char rest[PATH_MAX];
    if (!append_plainly(whole, workdir) || !append_plainly(whole, path))
        return false;
    const FenceFolder *folder = choose_folder(setting, whole, rest);
    if (!folder || ((how & FENCE_CHANGE) && !folder->writable))
        return fail_with(folder ? EROFS : EXDEV);
    auto_fd top = open_top(folder);
    return top >= 0 && resolve(top, rest, how, spot);
}

/* An unlink lowers the file's count first, and marks the name as gone later. It holds the folder's
 * lock all the while, and a listing waits for that lock. */
static bool await_unlinks(int dir)
{
    struct dirent64 entry;
    auto_fd folder = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && getdents64(folder, &entry, sizeof entry) >= 0;
}

/* The kernel adds " (deleted)" to the path of a name that has been removed. */
static bool is_still_named(int fd, const char *name)
{
    char path[PATH_MAX] = "";
    return readlink(fd_path(fd).text, path, sizeof path - 1) > 0 && !strcmp(basename(path), name);
}

/* A count of one proves nothing by itself: the name that was opened may have been removed since,
 * leaving the one outside. So that name must be seen to stand after the count was taken. */
bool fence_admit(int dir, const char *name, int fd)
{
    struct stat opened;
    struct stat named;
    if (fstat(fd, &opened) < 0)
        return false;
    if (opened.st_nlink > 1)
        return fail_with(EMLINK);
    if (!await_unlinks(dir))
        return false;
    if (!is_still_named(fd, name) || fstatat(dir, name, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
        named.st_dev != opened.st_dev || named.st_ino != opened.st_ino || named.st_nlink != 1)
        return fail_with(ESTALE);
    return true;
}

int fence_pin(int dir, const char *name, struct stat *status)
{
    for (int tries = 1;; tries++) {
        auto_fd fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 || fstat(fd, status) < 0)
            return -1;
        if (!S_ISREG(status->st_mode) || fence_admit(dir, name, fd))
            return fd_steal(&fd);
        if (errno != ESTALE || tries == TRIES_MAX)
            return -1;
    }
}

static void list_folders(const Setting *setting, FILE *text, bool only_writable)
{
    const char *separator = "";
    for (size_t i = 0; i < setting->fence_size; i++) {
        const FenceFolder *folder = &setting->fence[i];
        if (only_writable && !folder->writable)
            continue;
        fprintf(text, "%s%s%s", separator, folder->path, folder->writable ? "" : " (read-only)");
        separator = ", ";
    }
}

void fence_explain(const Setting *setting, char *text, size_t size)
{
    int number = errno;
    if (number != EXDEV && number != EROFS && number != EMLINK)
        return;
    FILE *stream = fmemopen(text, size, "w");
    if (stream) {
        fputs(number == EMLINK  ? "a file with several hard links is open only to admins"
              : number == EROFS ? "that folder is read-only; this user may write in "
                                : "it leads outside this user's folders, which are ",
              stream);
        if (number != EMLINK)
            list_folders(setting, stream, number == EROFS);
        fclose(stream);
    }
    errno = EACCES;
}

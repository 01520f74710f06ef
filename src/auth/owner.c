#include "auth/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "wire/fd.h"

enum {
    START_TIME_FIELD = 20 /* of /proc/PID/stat, counted from the one after the name */
};

static char *describe(pid_t pid)
{
    char path[32];
    char status[1024];
    char boot[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    if (!file_read_text(AT_FDCWD, path, status, sizeof status) ||
        !file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof boot))
        return NULL;
    const char *field = strrchr(status, ')');
    for (int i = 0; i < START_TIME_FIELD && field; i++)
        field = strchr(field + 1, ' ');
    unsigned long long started = field ? g_ascii_strtoull(field, NULL, 10) : 0;
    return g_strdup_printf("%d %llu %s", pid, started, g_strchomp(boot));
}

char *owner_of(const Principal *principal, GError **error)
{
    char *owner = principal->pid > 0 ? describe(principal->pid) : NULL;
    if (!owner)
        error_set(
            error, ERROR_INVALID,
            "hutchd cannot see the calling process, so a sandbox cannot end with it; make the "
            "sandbox detached, and give it a ttl");
    return owner;
}

pid_t owner_pid(const char *owner)
{
    return (pid_t)g_ascii_strtoll(owner, NULL, 10);
}

int owner_open(const char *owner)
{
    auto_fd pidfd = pidfd_open(owner_pid(owner), 0);
    if (pidfd < 0 && errno != EINVAL && errno != ENOENT) /* those two: the id is now a thread's */
        return -1;
    g_autofree char *now = pidfd >= 0 ? describe(owner_pid(owner)) : NULL;
    if (g_strcmp0(now, owner) == 0)
        return fd_steal(&pidfd);
    errno = ESRCH;
    return -1;
}

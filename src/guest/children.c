#include "guest/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wire/fd.h"

pid_t children_fork(Children *children, const int *keep, size_t count)
{
    if (!buffer_reserve(&children->helpers, sizeof(pid_t))) {
        children->helpers.failed = false;
        errno = ENOMEM;
        return -1;
    }
    pid_t pid = fork();
    if (pid > 0)
        buffer_put(&children->helpers, &pid, sizeof pid);
    if (pid == 0) {
        if (!fd_close_others(keep, count))
            _exit(EXIT_FAILURE);
        file_write_text(AT_FDCWD, "/proc/self/oom_score_adj", "1000");
    }
    return pid;
}

static pid_t *find_helper(const Children *children, pid_t pid)
{
    pid_t *helpers = (pid_t *)children->helpers.data;
    for (size_t i = 0; i < children->helpers.length / sizeof pid; i++)
        if (helpers[i] == pid)
            return &helpers[i];
    return NULL;
}

pid_t children_reap(Children *children)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        pid_t *helper = find_helper(children, pid);
        children->strays |= !helper || status != 0;
        if (helper) {
            children->helpers.length -= sizeof pid;
            *helper = *(pid_t *)(children->helpers.data + children->helpers.length);
            return pid;
        }
    }
    return 0;
}

void children_kill_strays(Children *children)
{
    auto_fd list = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
    if (list < 0)
        return;
    children->strays = false;
    char text[4096];
    pid_t pid = 0;
    for (ssize_t got; (got = read(list, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < got; i++) {
            if (text[i] != ' ') {
                pid = pid * 10 + (text[i] - '0');
                continue;
            }
            if (!find_helper(children, pid)) {
                /* No fork escapes a signal to a group, so this outruns a fork bomb. */
                pid_t group = getpgid(pid);
                kill(group > 1 && group != getpgrp() ? -group : pid, SIGKILL);
                children->strays = true;
            }
            pid = 0;
        }
    }
}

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
        if (children->expendable)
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

/* No fork escapes a signal to a group, so this outruns a fork bomb. A child's group holds only our
 * descendants, as no process can join a session that it was not born in. */
static bool kill_child(pid_t pid)
{
    /* A /proc of another PID namespace would give numbers that mean other processes here. */
    siginfo_t state;
    if (waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return false;
    pid_t group = getsid(pid) != getsid(0) ? getpgid(pid) : 0;
    if (group > 1)
        kill(-group, SIGKILL);
    return kill(pid, SIGKILL) == 0;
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
            children->strays |= !find_helper(children, pid) && kill_child(pid);
            pid = 0;
        }
    }
}

void children_end_all(void)
{
    Children all = {0};
    for (children_kill_strays(&all); all.strays; children_kill_strays(&all))
        for (int how = __WALL; waitpid(-1, NULL, how) > 0;)
            how |= WNOHANG;
}

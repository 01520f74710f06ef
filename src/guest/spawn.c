#include "guest/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest/reaper.h"
#include "wire/fd.h"

enum {
    SPARE_MS = 1000
};

/* `ours` is the end with that index. Only it is non-blocking. */
static bool open_pipe(int index, int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *ours = ends[index];
    *theirs = ends[!index];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_pipes(const ExecRequest *request, Spawned *ours, int stdio[3])
{
    if (!open_pipe(0, &ours->output[0], &stdio[1]) || !open_pipe(0, &ours->output[1], &stdio[2]))
        return false;
    if (request->flags & EXEC_STDIN)
        return open_pipe(1, &ours->input, &stdio[0]);
    stdio[0] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3); /* ours is /dev/null */
    return stdio[0] >= 0;
}

static bool open_terminal(const Setting *setting, const ExecRequest *request, Spawned *ours,
                          int stdio[3])
{
    /* A workload can replace the link /dev/ptmx, and on a host only root may open the other. */
    const char *path = setting->is_init ? "/dev/pts/ptmx" : "/dev/ptmx";
    int master = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    struct winsize size = {request->rows, request->cols};
    ours->output[0] = master;
    if (master < 0 || unlockpt(master) < 0 || ioctl(master, TIOCSWINSZ, &size) < 0)
        return false;
    for (int fd = 0; fd < 3; fd++)
        if ((stdio[fd] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return false;
    ours->input = fcntl(master, F_DUPFD_CLOEXEC, 3);
    return ours->input >= 0;
}

void spawner_dismiss(Spawner *spawner)
{
    fd_close(&spawner->spare.socket);
    spawner->spare.pid = 0;
    spawner->spare_until = NO_DEADLINE;
}

void spawner_keep(Spawner *spawner, Reaper *reaper)
{
    spawner_dismiss(spawner);
    spawner->spare = (Reaper){reaper->pid, fd_steal(&reaper->socket)};
    spawner->spare_until = now_ms() + SPARE_MS;
    reaper->pid = 0;
}

static bool use_spare(Spawner *spawner, Reader request, const int stdio[3], Reaper *reaper)
{
    Reaper *spare = &spawner->spare;
    /* Another command may have stopped it, or killed it. */
    bool assigned = spare->pid > 0 && kill(spare->pid, SIGCONT) == 0 &&
                    reaper_assign(spare->socket, request, stdio);
    if (assigned)
        *reaper = (Reaper){spare->pid, fd_steal(&spare->socket)};
    spawner_dismiss(spawner);
    return assigned;
}

static bool fork_reaper(Spawner *spawner, const ExecRequest *request, const int stdio[3],
                        Reaper *reaper)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    auto_fd ours = ends[0];
    auto_fd theirs = ends[1];
    int kept[] = {theirs, stdio[0], stdio[1], stdio[2]};
    pid_t pid =
        fd_set_nonblocking(ours) ? children_fork(&spawner->children, kept, COUNT(kept)) : -1;
    if (pid == 0)
        reaper_run(theirs, request, stdio, spawner->setting);
    if (pid > 0)
        *reaper = (Reaper){pid, fd_steal(&ours)};
    return pid > 0;
}

void spawner_prepare(Spawner *spawner)
{
    Reaper reaper;
    if (fork_reaper(spawner, NULL, (int[]){-1, -1, -1}, &reaper))
        spawner_keep(spawner, &reaper);
}

bool spawn(Spawner *spawner, const ExecRequest *request, Reader bytes, Spawned *spawned)
{
    int stdio[] = {-1, -1, -1};
    *spawned = NOTHING_SPAWNED;
    bool started =
        (request->flags & EXEC_PTY ? open_terminal(spawner->setting, request, spawned, stdio)
                                   : open_pipes(request, spawned, stdio)) &&
        (use_spare(spawner, bytes, stdio, &spawned->reaper) ||
         fork_reaper(spawner, request, stdio, &spawned->reaper));
    for (size_t i = 0; i < COUNT(stdio); i++)
        fd_close(&stdio[i]);
    if (!started)
        spawned_close(spawned);
    return started;
}

void spawned_close(Spawned *spawned)
{
    fd_close(&spawned->reaper.socket);
    fd_close(&spawned->input);
    fd_close(&spawned->output[0]);
    fd_close(&spawned->output[1]);
}

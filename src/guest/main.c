/* hutch-guest [--listen SOCKET] [--fence-read FOLDER]... [--fence-write FOLDER]... [PIDS MEMORY]
 *
 * Runs commands and serves files for hutchd, on the socket that it is told to make or else on the
 * one at GUEST_LISTENER_FD. A limit of 0 is none.
 *
 * In a sandbox it is PID 1, and SIGKILL ends it. Anywhere else it is an ordinary process: it keeps
 * no limits, acts as its own user alone, and on SIGTERM ends all that it has started. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest/guest.h"
#include "guest/keeper.h"
#include "wire/fd.h"
#include "wire/landlock.h"

/* PID 1 tells hutchd from its workload by the peer's pid, and hutchd's user may be any. */
static int listen_at(const Setting *setting)
{
    const char *path = setting->socket_path;
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
    auto_fd null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    auto_fd listener = null >= 0 && dup2(null, STDIN_FILENO) >= 0 ? socket_listen(path) : -1;
    return listener >= 0 && (!setting->is_init || chmod(path, 0666) == 0) ? fd_steal(&listener)
                                                                          : -1;
}

static bool prepare(Guest *guest, const Setting *setting)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    if (!setting->is_init)
        sigaddset(&awaited, SIGTERM);
    *guest = (Guest){
        .setting = setting,
        .listener = setting->socket_path ? listen_at(setting) : GUEST_LISTENER_FD,
        .spawner = SPAWNER(setting),
    };
    /* The workload shares our user. This keeps it from tracing us or opening our descriptors. */
    return guest->listener >= 0 && fcntl(guest->listener, F_SETFD, FD_CLOEXEC) == 0 &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && signal(SIGPIPE, SIG_IGN) != SIG_ERR &&
           signal(SIGCHLD, SIG_DFL) != SIG_ERR && (setting->is_init || keeper_start()) &&
           sigprocmask(SIG_SETMASK, &awaited, NULL) == 0 &&
           (guest->signals = signalfd(-1, &awaited, SFD_NONBLOCK | SFD_CLOEXEC)) >= 0;
}

int main(int argc, char **argv)
{
    Setting setting;
    Guest guest;
    if (!setting_read(&setting, argc, argv))
        _exit(EXIT_FAILURE);
    if (setting.fence_size && !has_landlock()) {
        perror("hutch-guest needs Landlock for its fence");
        _exit(EXIT_FAILURE);
    }
    if (prepare(&guest, &setting))
        guest_serve(&guest);
    else
        perror("hutch-guest cannot start");
    if (!setting.is_init)
        children_end_all();
    _exit(EXIT_FAILURE);
}

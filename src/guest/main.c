/* hutch-guest PIDS WATCHED_MEMORY: PID 1 of a sandbox. It runs commands and serves files for
 * hutchd, on the socket that it finds at GUEST_LISTENER_FD. A limit of 0 is none. */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "guest/guest.h"

enum {
    RESERVED_PIDS = 8 /* for reapers and workers, so that a fork bomb can still be dealt with */
};

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("hutch-guest runs inside a sandbox, where hutchd starts it\n", stderr);
        return EXIT_FAILURE;
    }
    unsigned pids = (unsigned)strtoul(argv[1], NULL, 10);
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    Guest guest = {
        .listener = GUEST_LISTENER_FD,
        .signals = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC),
        .spawner = SPAWNER(pids - MIN(RESERVED_PIDS, pids / 4)),
        .watched_memory = strtoull(argv[2], NULL, 10),
    };
    /* The workload shares our user. This keeps it from tracing us or opening our descriptors. */
    if (guest.signals < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        sigprocmask(SIG_SETMASK, &children, NULL) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        fcntl(guest.listener, F_SETFD, FD_CLOEXEC) < 0)
        return EXIT_FAILURE;
    guest_serve(&guest);
    return EXIT_FAILURE;
}

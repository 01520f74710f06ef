#include "guest/keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest/children.h"
#include "wire/fd.h"

static _Noreturn void keep(pid_t guest, const sigset_t *awaited)
{
    prctl(PR_SET_NAME, "hutch-keeper");
    fd_close_others(NULL, 0);
    int number = 0;
    while (sigwait(awaited, &number) == 0 && number == SIGCHLD && !waitpid(guest, NULL, WNOHANG))
        continue;
    children_end_all();
    _exit(number == SIGCHLD ? EXIT_FAILURE : EXIT_SUCCESS);
}

bool keeper_start(void)
{
    static const int numbers[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t awaited;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&awaited, numbers[i]);
    if (sigprocmask(SIG_SETMASK, &awaited, NULL) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return false;
    pid_t keeper = getpid();
    pid_t guest = fork();
    if (guest > 0)
        keep(guest, &awaited);
    return guest == 0 && setsid() >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == keeper;
}

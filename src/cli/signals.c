#include "cli/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    MOMENT_US = 50000
};

static void interrupt(int number)
{
    (void)number;
}

HeldSignals signals_hold(bool resizes)
{
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, ending[i]);
    }
    if (resizes)
        sigaddset(&set, SIGWINCH);
    HeldSignals held = {.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
    /* With SIGTTIN blocked, a background job's read of its terminal fails and does not stop it. */
    sigaddset(&set, SIGTTIN);
    sigprocmask(SIG_SETMASK, &set, &held.before);
    held.on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    return held;
}

int signals_take(const HeldSignals *held)
{
    struct signalfd_siginfo info;
    return read(held->fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void signals_release(HeldSignals *held)
{
    fd_close(&held->fd);
    signal(SIGPIPE, held->on_broken_pipe);
    sigprocmask(SIG_SETMASK, &held->before, NULL);
}

/* The timer repeats, in case its first signal comes before the call that it is to interrupt. */
static void set_timer(suseconds_t microseconds)
{
    int saved = errno;
    struct timeval period = {.tv_usec = microseconds};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    errno = saved;
}

ssize_t read_briefly(int fd, void *data, size_t size)
{
    set_timer(MOMENT_US);
    ssize_t got = read(fd, data, size);
    set_timer(0);
    return got;
}

ssize_t write_briefly(int fd, const void *data, size_t size)
{
    set_timer(MOMENT_US);
    ssize_t put = write(fd, data, size);
    set_timer(0);
    return put;
}

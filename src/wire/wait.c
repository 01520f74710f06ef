#include "wire/wait.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t now_ms(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t wall_clock_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

int poll_timeout(int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return -1;
    int64_t left = deadline - now_ms();
    return left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

Wait wait_at_most(Wait wait, int64_t ms)
{
    int64_t now = now_ms();
    if (ms < wait.deadline - now)
        wait.deadline = now + ms;
    return wait;
}

bool wait_for(Wait wait, int fd, short events)
{
    struct pollfd fds[] = {{fd, events, 0}, {wait.cancel_fd, POLLRDHUP, 0}};
    for (;;) {
        if (poll(fds, 2, poll_timeout(wait.deadline)) < 0 && errno != EINTR)
            return false;
        if (fds[1].revents) {
            errno = ECANCELED;
            return false;
        }
        if (fds[0].revents)
            return true;
        if (now_ms() >= wait.deadline) {
            errno = ETIMEDOUT;
            return false;
        }
    }
}

bool wait_sleep(Wait wait, int64_t ms)
{
    wait_for(wait_at_most(wait, ms), -1, 0);
    return errno == ETIMEDOUT && now_ms() < wait.deadline;
}

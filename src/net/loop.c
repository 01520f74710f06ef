#include "net/loop.h"

#include <sys/resource.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    BATCH_MAX = 64,
    SOCKETS_ASSURED = 16,      /* what a user gets even while the rest are taken */
    SOCKETS_SHARED_MAX = 16384 /* bounds the memory behind them where descriptors are plenty */
};

struct Loop {
    int epoll;
    GSequence *timers; /* the earliest first */
    struct epoll_event batch[BATCH_MAX];
    int batch_size;
    int64_t descriptors, descriptor_limit;
};

Loop *loop_new(void)
{
    struct rlimit files;
    auto_fd epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0)
        return NULL;
    Loop *loop = g_new0(Loop, 1);
    loop->epoll = fd_steal(&epoll);
    loop->timers = g_sequence_new(NULL);
    loop->descriptor_limit = MIN(files.rlim_cur, INT32_MAX);
    return loop;
}

void loop_free(Loop *loop)
{
    fd_close(&loop->epoll);
    g_sequence_free(loop->timers);
    g_free(loop);
}

static Timer *first_timer(const Loop *loop)
{
    GSequenceIter *first = g_sequence_get_begin_iter(loop->timers);
    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

void loop_turn(Loop *loop)
{
    Timer *timer = first_timer(loop);
    loop->batch_size = epoll_wait(loop->epoll, loop->batch, BATCH_MAX,
                                  poll_timeout(timer ? timer->deadline : NO_DEADLINE));
    for (int i = 0; i < loop->batch_size; i++) {
        Watch *watch = loop->batch[i].data.ptr;
        if (watch)
            watch->ready(watch->data);
    }
    loop->batch_size = 0;
    for (int64_t now = now_ms(); (timer = first_timer(loop)) && timer->deadline <= now;) {
        timer_stop(timer);
        timer->expired(timer->data);
    }
}

bool loop_has_room(const Loop *loop, unsigned held)
{
    return loop->descriptors < (held < SOCKETS_ASSURED
                                    ? loop->descriptor_limit * 7 / 8
                                    : MIN(loop->descriptor_limit / 2, SOCKETS_SHARED_MAX));
}

void loop_count(Loop *loop, int change)
{
    loop->descriptors += change;
}

bool watch_start(Watch *watch, Loop *loop, int fd, uint32_t events)
{
    struct epoll_event event = {events, {.ptr = watch}};
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) < 0) {
        fd_close(&fd);
        return false;
    }
    watch->loop = loop;
    watch->fd = fd;
    loop_count(loop, 1);
    return true;
}

bool watch_change(Watch *watch, uint32_t events)
{
    struct epoll_event event = {events, {.ptr = watch}};
    return epoll_ctl(watch->loop->epoll, EPOLL_CTL_MOD, watch->fd, &event) == 0;
}

void watch_stop(Watch *watch)
{
    Loop *loop = g_steal_pointer(&watch->loop);
    if (!loop)
        return;
    for (int i = 0; i < loop->batch_size; i++)
        if (loop->batch[i].data.ptr == watch)
            loop->batch[i].data.ptr = NULL;
    /* Closing alone would leave it in the set while another process has a copy, as of a tap. */
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    fd_close(&watch->fd);
    loop_count(loop, -1);
}

static int compare_timers(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    const Timer *first = a;
    const Timer *second = b;
    return (first->deadline > second->deadline) - (first->deadline < second->deadline);
}

void timer_set(Timer *timer, Loop *loop, int64_t deadline)
{
    timer_stop(timer);
    timer->deadline = deadline;
    timer->place = g_sequence_insert_sorted(loop->timers, timer, compare_timers, NULL);
}

void timer_stop(Timer *timer)
{
    if (timer->place)
        g_sequence_remove(g_steal_pointer(&timer->place));
}

#include "base/watcher.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/lock.h"
#include "wire/fd.h"

enum {
    THREADS_MAX = 16,
    BACKLOG_MAX = 32,
};

typedef struct {
    WatchId id;
    int fd;
    bool owns_fd;
    Chore chore;
} Watch;

struct Watcher {
    int epoll, quit;
    GThread *thread;
    GThreadPool *pool;
    GMutex mutex;
    GCond settled;
    unsigned due; /* chores that are queued or running */
    GHashTable *watches;
    WatchId last_id;
};

static void watch_free(void *pointer)
{
    Watch *watch = pointer;
    if (watch->owns_fd)
        fd_close(&watch->fd);
    if (watch->chore.release)
        watch->chore.release(watch->chore.data);
    g_free(watch);
}

static void run_chore(void *pointer, void *context)
{
    Watch *watch = pointer;
    Watcher *watcher = context;
    watch->chore.run(watch->chore.data);
    watch_free(watch);
    HOLD(&watcher->mutex);
    if (--watcher->due == 0)
        g_cond_broadcast(&watcher->settled);
}

static Watch *take(Watcher *watcher, WatchId id, bool due)
{
    HOLD(&watcher->mutex);
    Watch *watch = g_hash_table_lookup(watcher->watches, &id);
    if (watch) {
        g_hash_table_steal(watcher->watches, &id);
        epoll_ctl(watcher->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
        watcher->due += due;
    }
    return watch;
}

static void *watch_all(void *context)
{
    Watcher *watcher = context;
    for (struct epoll_event event;;) {
        if (epoll_wait(watcher->epoll, &event, 1, -1) != 1)
            continue;
        if (event.data.u64 == 0)
            return NULL;
        Watch *watch = take(watcher, event.data.u64, true);
        if (watch)
            g_thread_pool_push(watcher->pool, watch, NULL);
    }
}

Watcher *watcher_new(GError **error)
{
    auto_fd epoll = epoll_create1(EPOLL_CLOEXEC);
    auto_fd quit = eventfd(0, EFD_CLOEXEC);
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, quit, &(struct epoll_event){EPOLLIN}) < 0)
        return fail_errno_null(error, "cannot make an epoll set");
    /* By default it keeps two, and most starts would pay for a new thread. */
    g_thread_pool_set_max_unused_threads(THREADS_MAX);
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){
        .epoll = fd_steal(&epoll),
        .quit = fd_steal(&quit),
        .pool = g_thread_pool_new(run_chore, watcher, THREADS_MAX, false, NULL),
        .watches = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, watch_free),
    };
    watcher->thread = g_thread_new("watcher", watch_all, watcher);
    return watcher;
}

void watcher_settle(Watcher *watcher, int64_t ms)
{
    int64_t end = ms < 0 ? INT64_MAX : g_get_monotonic_time() + ms * 1000;
    HOLD(&watcher->mutex);
    while (watcher->due && g_cond_wait_until(&watcher->settled, &watcher->mutex, end))
        continue;
}

void watcher_free(Watcher *watcher)
{
    if (!watcher)
        return;
    eventfd_write(watcher->quit, 1);
    g_thread_join(watcher->thread);
    watcher_settle(watcher, -1);
    g_thread_pool_free(watcher->pool, false, true);
    g_hash_table_unref(watcher->watches);
    fd_close(&watcher->epoll);
    fd_close(&watcher->quit);
    g_free(watcher);
}

static WatchId add(Watcher *watcher, Watch fresh, GError **error)
{
    Watch *watch = g_memdup2(&fresh, sizeof fresh);
    g_mutex_lock(&watcher->mutex);
    WatchId id = watch->id = ++watcher->last_id;
    struct epoll_event event = {EPOLLIN, {.u64 = id}};
    bool added =
        (watch->fd >= 0 && epoll_ctl(watcher->epoll, EPOLL_CTL_ADD, watch->fd, &event) == 0) ||
        fail_errno(error, "cannot watch one more thing");
    if (added)
        g_hash_table_insert(watcher->watches, &watch->id, watch);
    g_mutex_unlock(&watcher->mutex);
    if (!added)
        watch_free(watch);
    return added ? id : 0;
}

WatchId watcher_add(Watcher *watcher, int fd, Chore chore, GError **error)
{
    return add(watcher, (Watch){.fd = fd, .chore = chore}, error);
}

WatchId watcher_add_alarm(Watcher *watcher, int64_t time, Chore chore, GError **error)
{
    int timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    struct itimerspec when = {.it_value = {time / 1000, time % 1000 * 1000000}};
    if (timer >= 0 && timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL) < 0)
        fd_close(&timer);
    return add(watcher, (Watch){.fd = timer, .owns_fd = true, .chore = chore}, error);
}

void watcher_cancel(Watcher *watcher, WatchId *id)
{
    Watch *watch = *id ? take(watcher, *id, false) : NULL;
    *id = 0;
    if (watch)
        watch_free(watch);
}

void watcher_defer(Watcher *watcher, Chore chore)
{
    Watch *watch = g_memdup2(&(Watch){.chore = chore}, sizeof *watch);
    g_mutex_lock(&watcher->mutex);
    bool crowded = ++watcher->due > BACKLOG_MAX;
    g_mutex_unlock(&watcher->mutex);
    if (crowded)
        run_chore(watch, watcher);
    else
        g_thread_pool_push(watcher->pool, watch, NULL);
}

/* What ends a sandbox unasked: its owner's end, its time to live, and the end of its own PID 1. */

#include <errno.h>
#include <poll.h>

#include "auth/owner.h"
#include "sandbox/internal.h"
#include "wire/fd.h"

Chore sandbox_chore(Sandbox *sandbox, void (*run)(void *sandbox))
{
    return (Chore){run, sandbox_ref(sandbox), (GDestroyNotify)sandbox_unref};
}

static void on_owner_ended(void *sandbox)
{
    sandbox_delete(sandbox, true);
}

bool watch_owner(Sandbox *sandbox, GError **error)
{
    Watcher *watcher = sandbox->registry->watcher;
    if (!sandbox->owner)
        return true;
    sandbox->owner_fd = owner_open(sandbox->owner);
    if (sandbox->owner_fd < 0 && errno != ESRCH)
        return fail_errno(error, "cannot watch the sandbox's owner");
    Chore chore = sandbox_chore(sandbox, on_owner_ended);
    sandbox->owner_watch = sandbox->owner_fd >= 0
                               ? watcher_add(watcher, sandbox->owner_fd, chore, error)
                               : watcher_add_alarm(watcher, wall_clock_ms(), chore, error);
    return sandbox->owner_watch != 0;
}

static void on_expired(void *pointer)
{
    Sandbox *sandbox = pointer;
    g_mutex_lock(&sandbox->changing);
    bool due = sandbox->expires_at && sandbox->expires_at <= wall_clock_ms();
    g_mutex_unlock(&sandbox->changing);
    if (due)
        sandbox_delete(sandbox, true);
}

bool watch_expiry(Sandbox *sandbox, int64_t expires_at, GError **error)
{
    Watcher *watcher = sandbox->registry->watcher;
    WatchId watch = 0;
    if (expires_at && !(watch = watcher_add_alarm(watcher, expires_at,
                                                  sandbox_chore(sandbox, on_expired), error)))
        return false;
    watcher_cancel(watcher, &sandbox->expiry_watch);
    sandbox->expiry_watch = watch;
    HOLD(&sandbox->mutex);
    sandbox->expires_at = expires_at;
    return true;
}

static void on_exited(void *pointer)
{
    Sandbox *sandbox = pointer;
    g_autoptr(GError) error = NULL;
    HOLD(&sandbox->changing);
    struct pollfd ended = {sandbox->provider->exit_fd(sandbox->machine), POLLIN};
    if (sandbox->state > SANDBOX_PAUSED || poll(&ended, 1, 0) != 1)
        return;
    g_message("sandbox %s has stopped by itself", sandbox->id);
    if (!sandbox_halt(sandbox, !sandbox->owner, &error))
        g_warning("%s", error->message);
}

bool watch_exit(Sandbox *sandbox, GError **error)
{
    int ended = sandbox->provider->exit_fd(sandbox->machine);
    sandbox->exit_watch =
        watcher_add(sandbox->registry->watcher, ended, sandbox_chore(sandbox, on_exited), error);
    return sandbox->exit_watch != 0;
}

void watch_nothing(Sandbox *sandbox)
{
    Watcher *watcher = sandbox->registry->watcher;
    watcher_cancel(watcher, &sandbox->owner_watch);
    watcher_cancel(watcher, &sandbox->expiry_watch);
    watcher_cancel(watcher, &sandbox->exit_watch);
    watcher_cancel(watcher, &sandbox->quota.watch);
    fd_close(&sandbox->owner_fd);
}

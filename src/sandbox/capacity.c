/* How many sandboxes may run at once. Past that, one more is refused while all the rest work. */

#include <sys/resource.h>

#include "sandbox/internal.h"

enum {
    DESCRIPTORS_EACH = 5, /* its PID 1, its owner, two alarms, and a share of the connections */
};

static bool check_room(const Registry *registry, int64_t most, GError **error)
{
    struct rlimit files = {RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    if (registry->running >= most)
        return fail(error, ERROR_EXHAUSTED,
                    "%u sandboxes are running, which is sandbox.max_total; end or stop some, or "
                    "raise that setting",
                    registry->running);
    return registry->running < files.rlim_cur / DESCRIPTORS_EACH ||
           fail(error, ERROR_EXHAUSTED,
                "%u sandboxes are running, and hutchd has file descriptors for no more; end or "
                "stop some, or raise `ulimit -Hn`",
                registry->running);
}

bool capacity_take(Sandbox *sandbox, bool regardless, GError **error)
{
    Registry *registry = sandbox->registry;
    g_autoptr(Config) config = settings_get(registry->settings);
    HOLD(&registry->mutex);
    if (!regardless && !check_room(registry, config->sandbox.max_total, error))
        return false;
    registry->running++;
    sandbox->is_counted = true;
    return true;
}

void capacity_return(Sandbox *sandbox)
{
    HOLD(&sandbox->registry->mutex);
    sandbox->registry->running -= sandbox->is_counted;
    sandbox->is_counted = false;
}

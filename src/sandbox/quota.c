/* The soft limit on what a sandbox writes: it is measured, and stopped once it has too much. */

#include "base/units.h"
#include "sandbox/internal.h"

enum {
    REST_MIN_MS = 1000,
    REST_FACTOR = 20, /* so watching a busy sandbox takes at most a twentieth of a core */
    SLACK = 1 << 20,  /* what one that starts above its limit may add while it tidies up */
};

static bool is_polled(const Sandbox *sandbox)
{
    const MachineSpec *spec = &sandbox->blueprint->machine;
    return spec->resources.disk && sandbox->state <= SANDBOX_PAUSED &&
           sandbox->provider->enforcers(sandbox->machine, true, spec).disk == ENFORCER_POLLING;
}

static void look(void *pointer);

static bool look_after(Sandbox *sandbox, int64_t ms, GError **error)
{
    Watcher *watcher = sandbox->registry->watcher;
    watcher_cancel(watcher, &sandbox->quota.watch);
    sandbox->quota.watch =
        watcher_add_alarm(watcher, wall_clock_ms() + ms, sandbox_chore(sandbox, look), error);
    return sandbox->quota.watch != 0;
}

static bool stop_for_excess(Sandbox *sandbox, GError **error)
{
    g_mutex_lock(&sandbox->mutex);
    sandbox->quota.was_passed = true;
    g_mutex_unlock(&sandbox->mutex);
    g_message("sandbox %s is stopped, as it has passed its disk limit", sandbox->id);
    return sandbox_halt(sandbox, !sandbox->owner, error);
}

static void look(void *pointer)
{
    Sandbox *sandbox = pointer;
    g_autoptr(GError) error = NULL;
    int64_t start = now_ms();
    uint64_t size = 0;
    /* One that has not run has not written. */
    int64_t cpu = sandbox_count(sandbox, COUNTER_CPU_MICROSECONDS);
    g_mutex_lock(&sandbox->changing);
    bool has_run = cpu < 0 || cpu != sandbox->quota.cpu;
    g_mutex_unlock(&sandbox->changing);
    bool measured = has_run && sandbox->provider->written(sandbox->machine, &size, NULL);
    int64_t rest = MAX(REST_MIN_MS, (now_ms() - start) * REST_FACTOR);

    HOLD(&sandbox->changing);
    if (!is_polled(sandbox))
        return;
    if (measured) {
        sandbox->quota.cpu = cpu;
        sandbox->quota.grace = MIN(sandbox->quota.grace, size + SLACK);
    }
    uint64_t allowed = MAX(sandbox->blueprint->machine.resources.disk, sandbox->quota.grace);
    if (!(size > allowed ? stop_for_excess(sandbox, &error) : look_after(sandbox, rest, &error)))
        g_warning("cannot keep the disk limit of sandbox %s: %s", sandbox->id, error->message);
}

bool watch_disk(Sandbox *sandbox, GError **error)
{
    sandbox->quota.cpu = -1;
    return !is_polled(sandbox) || look_after(sandbox, REST_MIN_MS, error);
}

/* It is measured anew, as it wrote on between the last look and its stop. */
bool watch_disk_again(Sandbox *sandbox, GError **error)
{
    g_mutex_lock(&sandbox->mutex);
    sandbox->quota.was_passed = false;
    g_mutex_unlock(&sandbox->mutex);
    uint64_t size = 0;
    bool is_above = is_polled(sandbox) &&
                    sandbox->provider->written(sandbox->machine, &size, NULL) &&
                    size > sandbox->blueprint->machine.resources.disk;
    sandbox->quota.grace = is_above ? size + SLACK : 0;
    return watch_disk(sandbox, error);
}

bool quota_check(const Sandbox *sandbox, GError **error)
{
    if (sandbox->state != SANDBOX_STOPPED || !sandbox->quota.was_passed)
        return true;
    g_autofree char *limit = format_size(sandbox->blueprint->machine.resources.disk);
    return fail(error, ERROR_DISK_FULL,
                "the sandbox was stopped, as it has written more than its soft disk limit of %s; "
                "start it, and delete some files",
                limit);
}

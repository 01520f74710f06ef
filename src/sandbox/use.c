#include "sandbox/use.h"

#include "sandbox/internal.h"

SandboxInUse *sandbox_use(Sandbox *sandbox)
{
    HOLD(&sandbox->mutex);
    sandbox->uses++;
    return sandbox_ref(sandbox);
}

void sandbox_unuse(SandboxInUse *sandbox)
{
    if (!sandbox)
        return;
    g_mutex_lock(&sandbox->mutex);
    sandbox->uses--;
    sandbox->used_at = wall_clock_ms();
    g_mutex_unlock(&sandbox->mutex);
    sandbox_unref(sandbox);
}

int64_t sandbox_idle_since(Sandbox *sandbox)
{
    HOLD(&sandbox->mutex);
    return sandbox->uses ? IN_USE : sandbox->used_at;
}

/* In one step, so that a use begins either in time to prevent this, or late enough to see it. */
static bool mark_stopped_if_idle(Sandbox *sandbox, int64_t time)
{
    HOLD(&sandbox->mutex);
    bool is_due = sandbox->state <= SANDBOX_PAUSED && !sandbox->uses && sandbox->used_at <= time;
    if (is_due)
        sandbox->state = SANDBOX_STOPPED;
    return is_due;
}

void sandbox_stop_if_idle(Sandbox *sandbox, int64_t time)
{
    g_autoptr(GError) error = NULL;
    HOLD(&sandbox->changing);
    bool was_paused = sandbox->state == SANDBOX_PAUSED; /* which its record says too */
    if (mark_stopped_if_idle(sandbox, time) && (!sandbox_halt(sandbox, !sandbox->owner, &error) ||
                                                (was_paused && !record_save(sandbox, &error))))
        g_warning("cannot stop sandbox %s: %s", sandbox->id, error->message);
}

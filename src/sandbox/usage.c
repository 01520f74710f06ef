#include "sandbox/usage.h"

#include "sandbox/internal.h"

enum {
    REST_MIN_MS = 10000,
    REST_FACTOR = 100, /* so measuring one sandbox takes at most a hundredth of a core */
};

static bool take_turn(Sandbox *sandbox)
{
    HOLD(&sandbox->mutex);
    if (sandbox->state == SANDBOX_DELETED || now_ms() < sandbox->disk.due_at)
        return false;
    sandbox->disk.due_at = INT64_MAX;
    return true;
}

static void measure(Sandbox *sandbox)
{
    int64_t start = now_ms();
    uint64_t size = 0;
    bool measured = sandbox->provider->written(sandbox->machine, &size, NULL);
    HOLD(&sandbox->mutex);
    sandbox->disk.due_at = now_ms() + MAX(REST_MIN_MS, (now_ms() - start) * REST_FACTOR);
    sandbox->disk.is_known |= measured;
    if (measured)
        sandbox->disk.size = size;
}

int64_t sandbox_disk_usage(Sandbox *sandbox, bool may_measure)
{
    if (may_measure && sandbox->provider->written && take_turn(sandbox))
        measure(sandbox);
    HOLD(&sandbox->mutex);
    return sandbox->disk.is_known ? (int64_t)sandbox->disk.size : -1;
}

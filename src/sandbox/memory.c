#include "sandbox/memory.h"

#include "sandbox/internal.h"

#define REFUSAL "the sandbox's memory cannot be saved: "

enum {
    ATTEMPTS = 3, /* the guest closes a connection a moment after its last answer */
    ATTEMPT_PAUSE_MS = 100,
};

/* Under either lock. */
static bool check(Sandbox *sandbox, GError **error)
{
    Provider *provider = sandbox->provider;
    if (!provider->save_memory)
        return provider_lacks(provider, "memory snapshots", error);
    return sandbox_require(sandbox, SANDBOX_PAUSED, error) &&
           (provider->check_memory(provider, &sandbox->blueprint->machine, error) ||
            fail_prefix(error, REFUSAL));
}

bool sandbox_check_memory(Sandbox *sandbox, GError **error)
{
    HOLD(&sandbox->changing);
    return check(sandbox, error);
}

static bool attempt(Sandbox *sandbox, const Layer *tools, Draft *files, Draft *memory, Wait wait,
                    GError **error)
{
    const Provider *provider = sandbox->provider;
    Machine *machine = sandbox->machine;
    if (!provider->freeze(machine, true, wait_at_most(wait, FREEZE_PATIENCE_MS), error))
        return false;
    /* CRIU leaves it freezing, which is not yet frozen. */
    bool saved = provider->save_memory(machine, tools, memory, error) &&
                 provider->freeze(machine, true, wait_at_most(wait, FREEZE_PATIENCE_MS), error) &&
                 provider->capture(machine, files, false, error);
    Wait patience = wait_at_most(WAIT_FOREVER, FREEZE_PATIENCE_MS);
    return provider->freeze(machine, sandbox->state == SANDBOX_PAUSED, patience,
                            saved ? error : NULL) &&
           saved;
}

bool sandbox_save_memory(Sandbox *sandbox, const Layer *tools, Draft *files, Draft *memory,
                         Wait wait, GError **error)
{
    if (!check(sandbox, error))
        return false;
    for (int number = 1;; number++) {
        GError *failure = NULL;
        if (attempt(sandbox, tools, files, memory, wait, &failure))
            return true;
        if (error_kind(failure) != ERROR_CONFLICT || number == ATTEMPTS ||
            !wait_sleep(wait, ATTEMPT_PAUSE_MS)) {
            g_propagate_prefixed_error(error, failure, REFUSAL);
            return false;
        }
        g_error_free(failure);
        draft_clear(memory);
        *memory = layers_draft(files->layers);
    }
}

#include "base/text.h"
#include "sandbox/forward.h"
#include "sandbox/grant.h"
#include "sandbox/internal.h"
#include "sandbox/services.h"
#include "store/gc.h"

const char *const sandbox_state_names[] = {"running", "paused", "stopped", "deleted"};

const char *sandbox_id(const Sandbox *sandbox)
{
    return sandbox->id;
}

SandboxState sandbox_state(Sandbox *sandbox)
{
    HOLD(&sandbox->mutex);
    return sandbox->state;
}

Provider *sandbox_provider(const Sandbox *sandbox)
{
    return sandbox->provider;
}

Machine *sandbox_machine(const Sandbox *sandbox)
{
    return sandbox->machine;
}

const char *sandbox_holder(const Sandbox *sandbox)
{
    return sandbox->holder;
}

const json_t *sandbox_seat(const Sandbox *sandbox)
{
    return sandbox->seat;
}

const Blueprint *sandbox_blueprint(const Sandbox *sandbox)
{
    return sandbox->blueprint;
}

static void set_state(Sandbox *sandbox, SandboxState state)
{
    HOLD(&sandbox->mutex);
    sandbox->state = state;
}

bool sandbox_require(const Sandbox *sandbox, SandboxState state, GError **error)
{
    const char *name = sandbox->name ? sandbox->name : sandbox->id;
    if (sandbox->state <= state)
        return true;
    if (sandbox->state == SANDBOX_DELETED)
        return fail(error, ERROR_NOT_FOUND, "sandbox %s has been deleted", name);
    return quota_check(sandbox, error) &&
           fail(error, ERROR_CONFLICT, "sandbox %s is %s; %s it first", name,
                sandbox_state_names[sandbox->state],
                sandbox->state == SANDBOX_PAUSED ? "resume" : "start");
}

int64_t sandbox_count(Sandbox *sandbox, Counter counter)
{
    /* The lock keeps the machine from stopping. What is read is in the kernel's memory. */
    HOLD(&sandbox->mutex);
    return sandbox->state <= SANDBOX_PAUSED ? sandbox->provider->count(sandbox->machine, counter)
                                            : -1;
}

static int64_t expiry_after(int64_t ttl)
{
    return ttl ? wall_clock_ms() + ttl : 0;
}

static bool publish(Sandbox *sandbox, int64_t ttl, GError **error)
{
    HOLD(&sandbox->changing);
    text_replace(&sandbox->blueprint->workdir, sandbox->machine->workdir);
    /* The one request that a sandbox is for sees it end, and deletes it. */
    bool recorded = sandbox->keeping == KEPT_RECORDED;
    if ((recorded && (!watch_owner(sandbox, error) || !watch_exit(sandbox, error))) ||
        !watch_disk(sandbox, error) || !watch_expiry(sandbox, expiry_after(ttl), error) ||
        !record_save(sandbox, error))
        return false;
    registry_publish(sandbox);
    return true;
}

static bool may_boot(const Sandbox *sandbox, GError **error)
{
    const Blueprint *blueprint = sandbox->blueprint;
    return grant_check(sandbox->registry, sandbox->provider, blueprint->machine.policy,
                       blueprint->template, sandbox->holder, error) &&
           sandbox->provider->check_limits(sandbox->provider, blueprint->promised, error);
}

Sandbox *sandbox_create(Registry *registry, Provider *provider, Blueprint *blueprint,
                        Lifetime lifetime, Wait wait, GError **error)
{
    g_autoptr(Sandbox) sandbox = sandbox_new(registry, provider, NULL, blueprint);
    sandbox->owner = g_strdup(lifetime.owner);
    sandbox->holder = g_strdup(lifetime.holder);
    sandbox->seat = json_incref(lifetime.seat);
    sandbox->keeping = lifetime.keeping;
    sandbox->lacks_services = lifetime.skips_services;
    blueprint->machine.lasts = !lifetime.owner && lifetime.keeping == KEPT_RECORDED;
    layer_touch(blueprint->machine.layer);
    registry_add(sandbox);
    MachineSpec spec = blueprint->machine;
    spec.memory = lifetime.memory;
    if (registry_name(sandbox, lifetime.name, error) && may_boot(sandbox, error) &&
        capacity_take(sandbox, false, error) &&
        (sandbox->machine = provider->create(provider, &spec, wait, error)) &&
        (lifetime.skips_services || lifetime.memory ||
         services_start(sandbox, blueprint->services, wait, error)) &&
        publish(sandbox, lifetime.ttl, error))
        return g_steal_pointer(&sandbox);
    sandbox_delete(sandbox, true);
    return NULL;
}

static void destroy(Sandbox *sandbox, bool promptly)
{
    sandbox->provider->destroy(sandbox->machine, promptly);
    /* Requests may hold the sandbox for a while yet, and none of them needs its layers. */
    g_mutex_lock(&sandbox->changing);
    g_mutex_lock(&sandbox->mutex);
    Layer *layer = g_steal_pointer(&sandbox->blueprint->machine.layer);
    g_mutex_unlock(&sandbox->mutex);
    g_mutex_unlock(&sandbox->changing);
    gc_release(sandbox->registry->store, layer);
}

static void destroy_at_leisure(void *sandbox)
{
    destroy(sandbox, false);
}

/* Returns whether there is a machine to destroy. */
static bool doom(Sandbox *sandbox)
{
    HOLD(&sandbox->changing);
    if (sandbox->state == SANDBOX_DELETED)
        return false;
    set_state(sandbox, SANDBOX_DELETED);
    registry_remove(sandbox);
    capacity_return(sandbox);
    watch_nothing(sandbox);
    forwards_close(sandbox);
    /* In this order, a crash between the two leaves the next hutchd to finish the deletion. */
    record_delete(sandbox);
    if (sandbox->machine)
        sandbox->provider->kill(sandbox->machine);
    return sandbox->machine != NULL;
}

void sandbox_delete(Sandbox *sandbox, bool wait)
{
    if (!doom(sandbox))
        return;
    if (wait)
        destroy(sandbox, true);
    else
        watcher_defer(sandbox->registry->watcher, sandbox_chore(sandbox, destroy_at_leisure));
}

void throwaway_end(Throwaway *sandbox)
{
    sandbox_delete(sandbox, false);
    sandbox_unref(sandbox);
}

/* A state that cannot be recorded still holds; a later hutchd finds out, or undoes it. */
static void record_state(Sandbox *sandbox)
{
    g_autoptr(GError) error = NULL;
    if (!record_save(sandbox, &error))
        g_warning("cannot record the state of sandbox %s: %s", sandbox->id, error->message);
}

static bool set_paused(Sandbox *sandbox, bool paused, Wait wait, GError **error)
{
    HOLD(&sandbox->changing);
    SandboxState wanted = paused ? SANDBOX_PAUSED : SANDBOX_RUNNING;
    if (sandbox->state == wanted)
        return true;
    if (!sandbox_require(sandbox, SANDBOX_PAUSED, error) ||
        !sandbox->provider->freeze(sandbox->machine, paused, wait_at_most(wait, FREEZE_PATIENCE_MS),
                                   error))
        return false;
    set_state(sandbox, wanted);
    record_state(sandbox);
    return true;
}

bool sandbox_pause(Sandbox *sandbox, Wait wait, GError **error)
{
    return set_paused(sandbox, true, wait, error);
}

bool sandbox_resume(Sandbox *sandbox, Wait wait, GError **error)
{
    return set_paused(sandbox, false, wait, error);
}

bool sandbox_halt(Sandbox *sandbox, bool durably, GError **error)
{
    bool was_paused = sandbox->state == SANDBOX_PAUSED;
    set_state(sandbox, SANDBOX_STOPPED);
    watcher_cancel(sandbox->registry->watcher, &sandbox->exit_watch);
    watcher_cancel(sandbox->registry->watcher, &sandbox->quota.watch);
    capacity_return(sandbox);
    bool stopped = sandbox->provider->stop(sandbox->machine, durably, error);
    /* Only now, or after a crash the next hutchd would thaw it. */
    if (was_paused)
        record_state(sandbox);
    return stopped;
}

bool sandbox_stop(Sandbox *sandbox, G_GNUC_UNUSED Wait wait, GError **error)
{
    HOLD(&sandbox->changing);
    return sandbox_require(sandbox, SANDBOX_STOPPED, error) &&
           sandbox_halt(sandbox, !sandbox->owner, error);
}

/* By the record, the next hutchd knows a start that this one did not see to its end. */
static void count_start(Sandbox *sandbox, bool begins)
{
    const GPtrArray *services = sandbox->blueprint->services;
    if (!services || !services->len || sandbox->state == SANDBOX_DELETED)
        return;
    sandbox->starts += begins ? 1 : -1;
    record_state(sandbox);
}

static bool boot(Sandbox *sandbox, bool *begun, GError **error)
{
    HOLD(&sandbox->changing);
    const Blueprint *blueprint = sandbox->blueprint;
    if (sandbox->state == SANDBOX_RUNNING && sandbox->lacks_services)
        return fail(error, ERROR_CONFLICT,
                    "the sandbox runs without all its services; stop it, and start it again");
    if (sandbox->state != SANDBOX_STOPPED)
        return sandbox_require(sandbox, SANDBOX_RUNNING, error);
    /* This hutchd may have fewer cgroups than the one that made the sandbox. */
    if (!blueprint_check_whole(blueprint, error) || !may_boot(sandbox, error) ||
        !sandbox->provider->stop(sandbox->machine, false, error) ||
        !capacity_take(sandbox, false, error))
        return false;
    *begun = true;
    count_start(sandbox, true);
    if (!sandbox->provider->start(sandbox->machine, &blueprint->machine, error)) {
        capacity_return(sandbox);
        return false;
    }
    sandbox->lacks_services = false;
    set_state(sandbox, SANDBOX_RUNNING);
    return watch_exit(sandbox, error) && watch_disk_again(sandbox, error);
}

bool sandbox_start(Sandbox *sandbox, Wait wait, GError **error)
{
    /* Services may take minutes, during which the sandbox can be looked into or deleted. If one
     * fails it stays up, so that the cause can be mended. */
    bool begun = false;
    bool runs = boot(sandbox, &begun, error);
    if (!begun)
        return runs;
    bool is_ready = runs && services_start(sandbox, sandbox->blueprint->services, wait, error);
    HOLD(&sandbox->changing);
    sandbox->lacks_services |= runs && !is_ready;
    count_start(sandbox, false);
    return is_ready;
}

bool sandbox_rename(Sandbox *sandbox, const char *name, GError **error)
{
    HOLD(&sandbox->changing);
    g_autofree char *old = g_strdup(sandbox->name);
    if (!sandbox_require(sandbox, SANDBOX_STOPPED, error) || !registry_name(sandbox, name, error))
        return false;
    if ((!sandbox->provider->rename || sandbox->provider->rename(sandbox->machine, name, error)) &&
        record_save(sandbox, error))
        return true;
    registry_name(sandbox, old, NULL);
    return false;
}

bool sandbox_set_ttl(Sandbox *sandbox, int64_t ttl, GError **error)
{
    HOLD(&sandbox->changing);
    return sandbox_require(sandbox, SANDBOX_STOPPED, error) &&
           watch_expiry(sandbox, expiry_after(ttl), error) && record_save(sandbox, error);
}

bool sandbox_set_resources(Sandbox *sandbox, const Resources *resources, GError **error)
{
    HOLD(&sandbox->changing);
    if (sandbox->state != SANDBOX_STOPPED)
        return true;
    Resources wanted = *resources;
    if (sandbox->provider->enforcers(sandbox->machine, false, &sandbox->blueprint->machine).disk ==
        ENFORCER_FILESYSTEM)
        wanted.disk = 0; /* its size is fixed */
    if (sandbox->blueprint->machine.resources.network.mode == NETWORK_OFFLINE)
        wanted.network = (NetworkPolicy){NETWORK_UNSET};
    g_mutex_lock(&sandbox->mutex);
    blueprint_apply_resources(sandbox->blueprint, &wanted);
    g_mutex_unlock(&sandbox->mutex);
    return record_save(sandbox, error);
}

bool sandbox_go_offline(Sandbox *sandbox, GError **error)
{
    HOLD(&sandbox->changing);
    if (!sandbox_require(sandbox, SANDBOX_STOPPED, error) ||
        !sandbox->provider->go_offline(sandbox->machine, error))
        return false;
    g_mutex_lock(&sandbox->mutex);
    blueprint_apply_resources(sandbox->blueprint, &(Resources){.network.mode = NETWORK_OFFLINE});
    g_mutex_unlock(&sandbox->mutex);
    return record_save(sandbox, error);
}

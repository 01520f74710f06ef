/* A sandbox as the API shows it. */

#include "auth/owner.h"
#include "sandbox/forward.h"
#include "sandbox/internal.h"
#include "sandbox/mounts.h"
#include "sandbox/process.h"

enum {
    GUEST_PATIENCE_MS = 2000 /* a busy or hostile guest does not keep the rest from being shown */
};

static json_t *describe_limit(json_t *value, Enforcer enforcer)
{
    static const char *const names[] = {NULL,       "cgroup",     "rlimit", "watchdog",
                                        "affinity", "filesystem", "polling"};
    return json_pack("{s:o?, s:s?}", "value", value, "enforced_by", names[enforcer]);
}

static json_t *describe_disk(uint64_t size, Enforcer enforcer)
{
    json_t *limit = describe_limit(json_integer((json_int_t)size), enforcer);
    json_object_set_new(limit, "soft", json_boolean(enforcer == ENFORCER_POLLING));
    return limit;
}

static json_t *describe_limits(const Sandbox *sandbox)
{
    const MachineSpec *spec = &sandbox->blueprint->machine;
    const Resources *limits = &spec->resources;
    Enforcers by =
        sandbox->provider->enforcers(sandbox->machine, sandbox->state <= SANDBOX_PAUSED, spec);
    return json_pack("{s:o, s:o, s:o, s:o*}", "cpu",
                     describe_limit(limits->cpu > 0 ? json_real(limits->cpu) : NULL, by.cpu),
                     "memory", describe_limit(json_integer((json_int_t)limits->memory), by.memory),
                     "pids", describe_limit(json_integer(limits->pids), by.pids), "disk",
                     limits->disk ? describe_disk(limits->disk, by.disk) : NULL);
}

static json_t *describe_network(const Sandbox *sandbox)
{
    json_t *network = network_policy_to_json(&sandbox->blueprint->machine.resources.network);
    if (sandbox->provider->hides_network)
        json_object_set_new(network, "mode", json_string("unknown"));
    return network;
}

static json_t *describe_gpu(const Sandbox *sandbox)
{
    json_t *gpu = gpu_wish_to_json(&sandbox->blueprint->machine.resources.gpu);
    g_autofree char *leased =
        gpu && sandbox->state <= SANDBOX_PAUSED ? sandbox->provider->gpu(sandbox->machine) : NULL;
    if (gpu)
        json_object_set_new(gpu, "device", json_from_text(leased));
    return gpu;
}

static json_t *describe_settings(Sandbox *sandbox)
{
    HOLD(&sandbox->mutex);
    const Blueprint *blueprint = sandbox->blueprint;
    return json_pack(
        "{s:s, s:s?, s:s, s:s, s:o, s:o, s:s?, s:o, s:o, s:b, s:o?, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s?, s:s?, s:s?, s:o?}",
        "id", sandbox->id, "name", sandbox->name, "state",
        sandbox_state_names[MIN(sandbox->state, SANDBOX_STOPPED)], "provider",
        sandbox->provider->name, "template", json_from_text(blueprint->template), "image",
        json_from_text(blueprint->image), "snapshot", blueprint->snapshot, "created_at",
        json_from_time(sandbox->created_at), "expires_at", json_from_time(sandbox->expires_at),
        "detached", !sandbox->owner, "owner_pid",
        sandbox->owner ? json_integer(owner_pid(sandbox->owner)) : NULL, "user",
        json_from_text(blueprint->user), "workdir", json_from_text(blueprint->workdir), "network",
        describe_network(sandbox), "mounts", mounts_to_json(blueprint->machine.mounts), "limits",
        describe_limits(sandbox), "forwards", forwards_to_json(sandbox), "controls",
        blueprint->controls ? json_incref(blueprint->controls) : json_object(), "holder",
        sandbox->holder, "session", json_get_string(sandbox->seat, "session"), "runner",
        json_get_string(blueprint->machine.details, "runner"), "gpu", describe_gpu(sandbox));
}

static json_t *describe_count(Sandbox *sandbox, Counter counter)
{
    int64_t count = sandbox_count(sandbox, counter);
    if (count < 0)
        return json_null();
    return counter == COUNTER_CPU_MICROSECONDS ? json_real((double)count / 1e6)
                                               : json_integer(count);
}

static json_t *describe_services(Sandbox *sandbox, Wait wait)
{
    const GPtrArray *declared = sandbox->blueprint->services;
    if (!declared || !declared->len)
        return json_array();
    g_autoptr(GPtrArray) processes =
        process_list(sandbox, NULL, wait_at_most(wait, GUEST_PATIENCE_MS), NULL);
    json_t *services = processes ? json_array() : NULL;
    for (unsigned i = 0; processes && i < processes->len; i++)
        if (((const Process *)processes->pdata[i])->service)
            json_array_append_new(services, process_to_json(processes->pdata[i]));
    return services;
}

json_t *sandbox_controls(const Sandbox *sandbox)
{
    return sandbox->blueprint->controls;
}

json_t *sandbox_describe(Sandbox *sandbox, bool detailed, Wait wait)
{
    json_t *description = describe_settings(sandbox);
    const char *state = json_get_string(description, "state");
    json_object_set_new(description, "policy", policy_to_json(sandbox->blueprint->machine.policy));
    if (detailed)
        json_object_set_new(description, "capabilities", machine_capabilities(sandbox->machine));
    if (!detailed || g_str_equal(state, sandbox_state_names[SANDBOX_STOPPED]))
        return description;
    json_object_set_new(description, "usage",
                        json_pack("{s:o, s:o, s:o, s:o}", "memory",
                                  describe_count(sandbox, COUNTER_MEMORY), "cpu_seconds",
                                  describe_count(sandbox, COUNTER_CPU_MICROSECONDS), "pids",
                                  describe_count(sandbox, COUNTER_PIDS), "oom_kills",
                                  describe_count(sandbox, COUNTER_OOM_KILLS)));
    if (g_str_equal(state, sandbox_state_names[SANDBOX_RUNNING]))
        json_object_set_new(description, "services", describe_services(sandbox, wait));
    return description;
}

#include "sandbox/blueprint.h"

#include "sandbox/mounts.h"

static const uint64_t DEFAULT_MEMORY = 2ULL << 30;
static const int64_t DEFAULT_PIDS = 1024;

Blueprint *blueprint_new(void)
{
    Blueprint *blueprint = g_new(Blueprint, 1);
    *blueprint = (Blueprint){
        .machine.resources = {.memory = DEFAULT_MEMORY,
                              .pids = DEFAULT_PIDS,
                              .network = {NETWORK_INTERNET}},
        .user = g_strdup("root"),
        .workdir = g_strdup("/"),
        .shell = g_strdup("/bin/sh"),
    };
    return blueprint;
}

void blueprint_free(Blueprint *blueprint)
{
    if (!blueprint)
        return;
    char *texts[] = {blueprint->template,   blueprint->image, blueprint->snapshot,
                     blueprint->lost_layer, blueprint->user,  blueprint->workdir,
                     blueprint->shell};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    layer_unref(blueprint->machine.layer);
    network_policy_clear(&blueprint->machine.resources.network);
    g_clear_pointer(&blueprint->machine.mounts, g_array_unref);
    g_strfreev(blueprint->env);
    g_clear_pointer(&blueprint->services, g_ptr_array_unref);
    json_decref(blueprint->controls);
    json_decref(blueprint->machine.details);
    g_free(blueprint);
}

void blueprint_set_layer(Blueprint *blueprint, Layer *layer)
{
    layer_unref(blueprint->machine.layer);
    blueprint->machine.layer = layer;
}

void blueprint_apply_resources(Blueprint *blueprint, const Resources *resources)
{
    resources_apply(&blueprint->machine.resources, resources);
}

json_t *blueprint_to_json(const Blueprint *blueprint)
{
    const MachineSpec *machine = &blueprint->machine;
    const Resources *resources = &machine->resources;
    return json_pack(
        "{s:o, s:o, s:s?, s:s, s:b, s:f, s:I, s:I, s:o, s:b, s:I, s:o, s:s, s:s, s:s, s:o, s:o?, s:O?, s:O*, s:o*, s:o*, s:o*, s:o*}",
        "template", json_from_text(blueprint->template), "image", json_from_text(blueprint->image),
        "snapshot", blueprint->snapshot, "layer",
        blueprint->lost_layer ? blueprint->lost_layer : layer_id(machine->layer), "host_programs",
        machine->host_programs, "cpu", resources->cpu, "memory", (json_int_t)resources->memory,
        "pids", (json_int_t)resources->pids, "network", network_policy_to_json(&resources->network),
        "best_effort", machine->best_effort, "promised", (json_int_t)blueprint->promised, "mounts",
        mounts_to_json(machine->mounts), "user", blueprint->user, "workdir", blueprint->workdir,
        "shell", blueprint->shell, "env", json_from_environment(blueprint->env), "services",
        blueprint->services ? services_to_json(blueprint->services) : NULL, "controls",
        blueprint->controls, "details", machine->details, "fenced",
        machine->fenced ? json_true() : NULL, "gpu", gpu_wish_to_json(&resources->gpu), "disk",
        resources->disk ? json_integer((json_int_t)resources->disk) : NULL, "policy",
        machine->policy.containers ? policy_to_json(machine->policy) : NULL);
}

Blueprint *blueprint_from_json(json_t *record, Layers *layers, GError **error)
{
    static const Field fields[] = {
        FIELD(Blueprint, template, read_string),
        FIELD(Blueprint, image, read_string),
        FIELD(Blueprint, snapshot, read_string),
        FIELD_AS("layer", Blueprint, lost_layer, read_string, .required = true),
        FIELD_AS("host_programs", Blueprint, machine.host_programs, read_bool),
        FIELD_AS("cpu", Blueprint, machine.resources.cpu, read_number),
        FIELD_AS("memory", Blueprint, machine.resources.memory, read_size),
        FIELD_AS("disk", Blueprint, machine.resources.disk, read_size),
        FIELD_AS("pids", Blueprint, machine.resources.pids, read_integer),
        FIELD_AS("network", Blueprint, machine.resources.network, read_network_policy),
        FIELD_AS("gpu", Blueprint, machine.resources.gpu, read_gpu),
        FIELD_AS("best_effort", Blueprint, machine.best_effort, read_bool),
        FIELD_AS("mounts", Blueprint, machine.mounts, read_mounts, .max = INT_MAX),
        FIELD_AS("fenced", Blueprint, machine.fenced, read_bool),
        FIELD_AS("details", Blueprint, machine.details, read_json),
        FIELD_AS("policy", Blueprint, machine.policy, read_struct, .fields = policy_fields),
        FIELD(Blueprint, promised, read_integer),
        FIELD(Blueprint, user, read_string),
        FIELD(Blueprint, workdir, read_string),
        FIELD(Blueprint, shell, read_string),
        FIELD(Blueprint, env, read_environment),
        FIELD(Blueprint, services, read_services),
        FIELD(Blueprint, controls, read_json),
        {0},
    };
    g_autoptr(Blueprint) blueprint = blueprint_new();
    if (!fields_read(fields, record, blueprint, error))
        return NULL;
    blueprint->machine.layer = layers_get(layers, blueprint->lost_layer);
    if (blueprint->machine.layer || !*blueprint->lost_layer)
        g_clear_pointer(&blueprint->lost_layer, g_free);
    return g_steal_pointer(&blueprint);
}

bool blueprint_check_whole(const Blueprint *blueprint, GError **error)
{
    return !blueprint->lost_layer ||
           fail(error, ERROR_CONFLICT, "the home has lost layer %s, which this sandbox stands on",
                blueprint->lost_layer);
}

#include "prepare/memory.h"

#include "sandbox/memory.h"
#include "sandbox/mounts.h"

Layer *memory_tools(Preparer *preparer, Sandbox *sandbox, Wait wait, GError **error)
{
    if (!sandbox_check_memory(sandbox, error))
        return NULL;
    Job job = {preparer, BUILD_MISSING, .wait = wait};
    g_autoptr(Blueprint) tools = prepare(&job, &(Recipe){.template = "builtin:criu"}, error);
    if (!tools)
        g_prefix_error(error, "a memory snapshot needs the template \"criu\": ");
    return tools ? layer_ref(tools->machine.layer) : NULL;
}

/* These were given to PID 1, to /dev and to the services when the source booted. */
static bool check_options(const SandboxOptions *options, const MachineSpec *saved, GError **error)
{
    const Resources *asked = &options->resources;
    const struct {
        const char *name;
        bool changes;
    } fixed[] = {
        {"memory", asked->memory && asked->memory != saved->resources.memory},
        {"pids", asked->pids && asked->pids != saved->resources.pids},
        {"limits", options->limits != LIMITS_UNSET &&
                       (options->limits == LIMITS_BEST_EFFORT) != saved->best_effort},
        {"gpu", asked->gpu.need == GPU_WANTED},
        {"controls", options->controls != NULL},
        {"services", !options->services},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (fixed[i].changes)
            return fail(error, ERROR_INVALID,
                        "the option \"%s\" cannot be changed for processes that already run",
                        fixed[i].name);
    return true;
}

static bool has_all(const json_t *list, const json_t *wanted)
{
    size_t found = 0;
    for (size_t i = 0; i < json_array_size(wanted); i++)
        for (size_t j = 0; j < json_array_size(list); j++)
            found += json_equal(json_array_get(wanted, i), json_array_get(list, j));
    return found == json_array_size(wanted);
}

static bool check_mounts(const GArray *given, const json_t *saved, GError **error)
{
    json_auto_t *asked = mounts_to_json(given);
    if (has_all(asked, saved) && has_all(saved, asked))
        return true;
    g_autofree char *text = json_array_size(saved) ? json_text(saved) : g_strdup("none");
    return fail(error, ERROR_INVALID,
                "the option \"mounts\" must give exactly those that its source had: %s", text);
}

static bool check_restore(Provider *provider, const Principal *principal,
                          const SandboxOptions *options, const MachineSpec *spec,
                          const SavedMemory *saved, GError **error)
{
    if (!principal_is_operator(principal))
        return fail(error, ERROR_FORBIDDEN, "only the operator may have that done");
    if (!saved->layer)
        return fail(error, ERROR_NOT_FOUND, "the home no longer has it");
    return provider->check_memory(provider, spec, error) && check_options(options, spec, error) &&
           check_mounts(options->mounts, saved->mounts, error);
}

bool memory_for_options(const Preparer *preparer, Provider *provider, const Principal *principal,
                        const SandboxOptions *options, const Blueprint *blueprint, Layer **memory,
                        GError **error)
{
    /* A session mounts folders of its own, which the saved processes never had. */
    if (options->state == STATE_FILESYSTEM || options->seat)
        return options->state != STATE_MEMORY ||
               fail(error, ERROR_INVALID, "state: a session starts from a snapshot's files alone");
    g_auto(SavedMemory) saved = {0};
    if (!options->snapshot || !snapshot_find_memory(preparer->store, blueprint->snapshot, &saved))
        return options->state != STATE_MEMORY ||
               fail(error, ERROR_INVALID, "state: \"memory\" needs a snapshot that has memory");
    if (!check_restore(provider, principal, options, &blueprint->machine, &saved, error)) {
        memory_offer_files(error);
        return false;
    }
    layer_touch(saved.layer);
    *memory = g_steal_pointer(&saved.layer);
    return true;
}

void memory_offer_files(GError **error)
{
    if (!error)
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    error_set(error, error_kind(cause),
              "the snapshot's memory cannot be restored: %s; --files-only (state=\"filesystem\") "
              "starts from its files alone",
              cause->message);
}

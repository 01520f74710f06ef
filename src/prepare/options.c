#include "prepare/options.h"

#include "auth/owner.h"
#include "base/id.h"
#include "base/text.h"
#include "prepare/memory.h"
#include "sandbox/command.h"
#include "sandbox/grant.h"
#include "sandbox/mounts.h"
#include "sandbox/snapshot.h"

const Field sandbox_options_fields[] = {
    FIELD_AS("template", SandboxOptions, recipe.template, read_string),
    FIELD_AS("image", SandboxOptions, recipe.image, read_string),
    FIELD_AS("setup", SandboxOptions, recipe.setup, read_step),
    FIELD_AS("inputs", SandboxOptions, recipe.inputs, read_environment),
    FIELD(SandboxOptions, snapshot, read_string),
    FIELD(SandboxOptions, state, read_snapshot_state),
    FIELD(SandboxOptions, prepare, read_bool),
    FIELD(SandboxOptions, services, read_bool),
    FIELD(SandboxOptions, provider, read_string),
    FIELD(SandboxOptions, runner, read_string),
    FIELD(SandboxOptions, name, read_string),
    FIELD_AS("cpu", SandboxOptions, resources.cpu, read_number, CPU_RANGE),
    FIELD_AS("memory", SandboxOptions, resources.memory, read_size, MEMORY_RANGE),
    FIELD_AS("disk", SandboxOptions, resources.disk, read_size, DISK_RANGE),
    FIELD_AS("pids", SandboxOptions, resources.pids, read_integer, PIDS_RANGE),
    FIELD_AS("network", SandboxOptions, resources.network, read_network_policy),
    FIELD_AS("gpu", SandboxOptions, resources.gpu, read_gpu),
    FIELD(SandboxOptions, limits, read_limit_policy),
    FIELD(SandboxOptions, env, read_environment),
    FIELD(SandboxOptions, user, read_string),
    FIELD(SandboxOptions, workdir, read_string),
    FIELD(SandboxOptions, mounts, read_mounts),
    FIELD(SandboxOptions, controls, read_json),
    FIELD(SandboxOptions, ttl, read_duration),
    FIELD(SandboxOptions, detached, read_bool),
    {0},
};

void sandbox_options_clear(SandboxOptions *options)
{
    recipe_clear(&options->recipe);
    g_free(options->snapshot);
    g_free(options->provider);
    g_free(options->runner);
    g_free(options->name);
    network_policy_clear(&options->resources.network);
    g_strfreev(options->env);
    g_free(options->user);
    g_free(options->workdir);
    json_decref(options->controls);
    g_clear_pointer(&options->mounts, g_array_unref);
}

static LimitSet promised_limits(const SandboxOptions *options)
{
    const Resources *asked = &options->resources;
    if (options->limits == LIMITS_BEST_EFFORT)
        return 0;
    return (asked->cpu > 0 ? LIMIT_CPU : 0) | (asked->memory ? LIMIT_MEMORY : 0) |
           (asked->pids ? LIMIT_PIDS : 0);
}

static bool needs_layers(const SandboxOptions *options)
{
    return options->snapshot || options->recipe.template || options->recipe.setup ||
           options->recipe.inputs;
}

Provider *provider_for_options(const Preparer *preparer, const SandboxOptions *options,
                               GError **error)
{
    if (options->runner && options->provider && !g_str_equal(options->provider, "remote"))
        return fail_null(error, ERROR_INVALID, "only the provider \"remote\" has runners");
    if (options->runner)
        return registry_provider(preparer->registry, "remote", error);
    if (options->provider || needs_layers(options))
        return registry_provider(preparer->registry, options->provider, error);
    g_autoptr(Config) config = settings_get(preparer->settings);
    Provider *provider = registry_provider(preparer->registry, config->sandbox.mode, error);
    if (!provider)
        g_prefix_error(error, "sandbox.mode: ");
    return provider;
}

/* All that can be refused is, before a build that may take minutes. */
static bool check(const Preparer *preparer, Provider *provider, SandboxOptions *options,
                  GError **error)
{
    const Recipe *recipe = &options->recipe;
    if (options->snapshot && (recipe->template || recipe->image || recipe->setup || recipe->inputs))
        return fail(error, ERROR_INVALID,
                    "a snapshot brings its own template, image and setup; give it alone");
    if (provider->plan && needs_layers(options))
        return provider_lacks(provider, "templates, setup scripts or snapshots", error);
    if (options->resources.disk && !provider->written)
        return provider_lacks(provider, "limit on disk", error);
    if (options->workdir && !g_path_is_absolute(options->workdir))
        return fail(error, ERROR_INVALID, "workdir: \"%s\" is not an absolute path",
                    options->workdir);
    return (!options->name || name_check(options->name, error)) &&
           (!options->user || provider_check_user(provider, options->user, error)) &&
           provider->check_limits(provider, promised_limits(options), error) &&
           provider_check_gpu(provider, &options->resources.gpu, error) &&
           command_check(&(Command){.env = options->env}, error) &&
           (options->fenced || mounts_resolve(options->mounts, preparer->store->home, error));
}

static void apply(Blueprint *blueprint, SandboxOptions *options)
{
    blueprint_apply_resources(blueprint, &options->resources);
    if (options->limits != LIMITS_UNSET)
        blueprint->machine.best_effort = options->limits == LIMITS_BEST_EFFORT;
    blueprint->promised =
        blueprint->machine.best_effort ? 0 : blueprint->promised | promised_limits(options);
    environment_add(&blueprint->env, options->env);
    text_replace(&blueprint->user, options->user);
    text_replace(&blueprint->workdir, options->workdir);
    g_clear_pointer(&blueprint->machine.mounts, g_array_unref);
    blueprint->machine.mounts = g_steal_pointer(&options->mounts);
    blueprint->machine.fenced = options->fenced;
}

static Blueprint *blueprint_by_plan(Provider *provider, const Principal *principal,
                                    const SandboxOptions *options, Wait wait, GError **error)
{
    Wish wish = {
        .holder = principal_user(principal),
        .session = json_get_string(options->seat, "session"),
        .runner = options->runner,
        .name = options->name,
        .image = options->recipe.image,
        .workdir = options->workdir,
        .resources = &options->resources,
        .mounts = options->mounts,
        .fenced = options->fenced,
        .for_session = options->seat != NULL,
    };
    g_auto(Plan) plan = {0};
    if (!provider->plan(provider, &wish, &plan, wait, error))
        return NULL;
    Blueprint *blueprint = blueprint_new();
    text_replace(&blueprint->image, plan.image);
    text_replace(&blueprint->user, plan.user);
    text_replace(&blueprint->workdir, plan.workdir);
    text_replace(&blueprint->shell, plan.shell);
    environment_add(&blueprint->env, plan.env);
    blueprint->machine.details = json_incref(plan.details);
    return blueprint;
}

/* A control's wrong keys and a missing GPU are refused before a build. What is built pays nothing
 * for that. */
static Blueprint *blueprint_by_recipe(Preparer *preparer, Provider *provider, const char *holder,
                                      const SandboxOptions *options, Wait wait, GError **error)
{
    Job job = {preparer, BUILD_NOTHING, .wait = wait};
    Blueprint *ready = prepare(&job, &options->recipe, NULL);
    if (ready)
        return ready;
    g_autoptr(Template) template = prepare_template(preparer, &options->recipe, error);
    if (!template ||
        !grant_check(preparer->registry, provider, template->policy, template->name, holder,
                     error) ||
        (options->resources.gpu.need == GPU_UNSET &&
         !provider_check_gpu(provider, &template->resources.gpu, error)))
        return NULL;
    g_autoptr(Blueprint) trial = blueprint_new();
    trial->controls = json_incref(template->controls);
    job.effort = options->prepare ? BUILD_MISSING : BUILD_NOTHING;
    return controls_configure(preparer->controls, trial, options->controls, wait, error)
               ? prepare(&job, &options->recipe, error)
               : NULL;
}

/* A name that is taken, or a host that is full, would stop a start from the files too. */
static void advise_on_snapshot(bool with_memory, GError **error)
{
    ErrorKind kind = error_kind(*error);
    if (kind == ERROR_SETUP)
        g_prefix_error(error, "the snapshot starts only with --no-services (services=False): ");
    else if (with_memory && kind != ERROR_CONFLICT && kind != ERROR_EXHAUSTED)
        memory_offer_files(error);
}

Sandbox *sandbox_from_options(Preparer *preparer, const Principal *principal,
                              SandboxOptions *options, Keeping keeping, Wait wait, GError **error)
{
    Provider *provider = provider_for_options(preparer, options, error);
    g_autofree char *owner = NULL;
    if (!provider || !check(preparer, provider, options, error) ||
        (!options->detached && !(owner = owner_of(principal, error))))
        return NULL;
    Blueprint *blueprint =
        provider->plan      ? blueprint_by_plan(provider, principal, options, wait, error)
        : options->snapshot ? snapshot_restore(preparer->store, options->snapshot, error)
                            : blueprint_by_recipe(preparer, provider, principal_user(principal),
                                                  options, wait, error);
    if (!blueprint)
        return NULL;
    g_autoptr(Layer) memory = NULL;
    if (!memory_for_options(preparer, provider, principal, options, blueprint, &memory, error)) {
        blueprint_free(blueprint);
        return NULL;
    }
    apply(blueprint, options);
    /* A snapshot's own keys cannot be edited, so they never keep it from starting. */
    if ((!options->snapshot || options->controls) &&
        !controls_configure(preparer->controls, blueprint, options->controls, wait, error)) {
        blueprint_free(blueprint);
        return NULL;
    }
    Lifetime lifetime = {
        options->name, owner, options->ttl, keeping, !options->services, principal_user(principal),
        options->seat, memory};
    Sandbox *sandbox =
        sandbox_create(preparer->registry, provider, blueprint, lifetime, wait, error);
    if (!sandbox && options->snapshot && error)
        advise_on_snapshot(memory != NULL, error);
    return sandbox;
}

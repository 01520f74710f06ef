#include "prepare/build.h"

#include <unistd.h>

#include "base/id.h"
#include "prepare/flight.h"
#include "prepare/log.h"
#include "sandbox/snapshot.h"

enum {
    BUILDER_PIDS = 8192
};

typedef struct {
    Job *job;
    const Blueprint *base;
    const Build *build;
    const char *key;
    const Layer *stale; /* what was cached under the key when the job came, if that is not wanted */
    Layer *result;
} Attempt;

bool fail_not_prepared(GError **error)
{
    return fail(error, ERROR_NOT_PREPARED, "the template has not been prepared; run `hutch setup`");
}

Throwaway *builder_create(const Job *job, const Blueprint *base, NetworkMode network,
                          GError **error)
{
    Registry *registry = job->preparer->registry;
    uint64_t host_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    Blueprint *blueprint = blueprint_new();
    blueprint_set_layer(blueprint, layer_ref(base->machine.layer));
    blueprint->machine.host_programs = base->machine.host_programs;
    blueprint->machine.resources = (Resources){0, host_memory / 4 * 3, BUILDER_PIDS, {network}};
    if (network != NETWORK_OFFLINE)
        blueprint->machine.resources.network.allow_cidrs =
            g_strdupv(base->machine.resources.network.allow_cidrs);
    blueprint->env = g_strdupv(base->env);
    /* For a step that fetches Debian's packages without apt. */
    g_autoptr(Config) config = settings_get(job->preparer->settings);
    const char *mirror = config->debian.mirror;
    if (mirror && *mirror)
        blueprint->env = g_environ_setenv(blueprint->env, "HUTCH_DEBIAN_MIRROR", mirror, true);
    return sandbox_create(registry, registry_provider(registry, NULL, NULL), blueprint,
                          (Lifetime){.keeping = KEPT_HIDDEN}, job->wait, error);
}

static bool fill_and_commit(Attempt *attempt, Job *logged, GError **error)
{
    const Build *build = attempt->build;
    progress_say(logged->progress, PROGRESS_STEP, "%s", build->title);
    g_autoptr(Sandbox) builder = builder_create(logged, attempt->base, build->network, error);
    if (!builder)
        return false;
    if (build->fill(logged, builder, build->subject, error))
        attempt->result = sandbox_commit(builder, attempt->key, error);
    sandbox_delete(builder, true);
    return attempt->result != NULL;
}

static bool attempt_build(void *context, GError **error)
{
    Attempt *attempt = context;
    Job *job = attempt->job;
    g_autoptr(Layer) meanwhile = layers_find(job->preparer->store->layers, attempt->key);
    if (meanwhile && meanwhile != attempt->stale)
        return true;
    job->has_built = true;
    if (!g_str_equal(attempt->build->kind, KEY_OF_STEP))
        return fill_and_commit(attempt, job, error);
    g_autoptr(BuildLog) log = build_log_open(job->preparer->store->home, job->progress, error);
    if (!log)
        return false;
    Job logged = *job;
    logged.progress = build_log_progress(log);
    return fill_and_commit(attempt, &logged, error) || build_log_fail(log, error);
}

static char *key_of(const Job *job, const Blueprint *base, const Build *build)
{
    /* With one id, a layer lacks the owners that it would otherwise have. */
    const char *ids =
        registry_provider(job->preparer->registry, NULL, NULL)->has_users ? "users" : "root";
    g_autofree char *digest =
        digest_of(layer_id(base->machine.layer), base->machine.host_programs ? "host" : "", ids,
                  build->content, NULL);
    return g_strconcat(build->kind, digest, NULL);
}

bool build_layer(Job *job, Blueprint *blueprint, const Build *build, GError **error)
{
    Layers *layers = job->preparer->store->layers;
    g_autofree char *key = key_of(job, blueprint, build);
    Layer *layer = layers_find(layers, key);
    /* An image's layer is its content, so there is nothing to refresh. */
    bool anew = job->effort == BUILD_ANEW && g_str_equal(build->kind, KEY_OF_STEP);
    g_autoptr(Layer) stale = anew ? g_steal_pointer(&layer) : NULL;
    while (!layer) {
        Attempt attempt = {job, blueprint, build, key, stale};
        if (job->effort == BUILD_NOTHING)
            return fail_not_prepared(error);
        if (!flight_share(job, key, attempt_build, &attempt, error))
            return false;
        layer = attempt.result ? attempt.result : layers_find(layers, key);
    }
    blueprint_set_layer(blueprint, layer);
    return true;
}

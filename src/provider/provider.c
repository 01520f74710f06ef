#include "provider/provider.h"

void plan_clear(Plan *plan)
{
    g_free(plan->image);
    g_free(plan->user);
    g_free(plan->workdir);
    g_free(plan->shell);
    g_strfreev(plan->env);
    json_decref(plan->details);
}

static void check_clear(void *check)
{
    g_free(((Check *)check)->detail);
    g_free(((Check *)check)->fix);
}

GArray *checks_new(void)
{
    GArray *checks = g_array_new(false, false, sizeof(Check));
    g_array_set_clear_func(checks, check_clear);
    return checks;
}

bool provider_lacks(const Provider *provider, const char *what, GError **error)
{
    return fail(error, ERROR_UNSUPPORTED, "the provider \"%s\" has no %s", provider->name, what);
}

static bool keep_no_limits(Provider *provider, LimitSet limits, GError **error)
{
    return !limits || provider_lacks(provider, "limits on cpu, memory or pids", error);
}

static char *const *no_variables(G_GNUC_UNUSED Provider *provider,
                                 G_GNUC_UNUSED NetworkMode network)
{
    return NULL;
}

static bool never_freeze(Machine *machine, bool frozen, G_GNUC_UNUSED Wait wait, GError **error)
{
    return !frozen || provider_lacks(machine->provider, "way to pause", error);
}

static bool stay_online(Machine *machine, GError **error)
{
    return provider_lacks(machine->provider, "network policies", error);
}

static Enforcers no_enforcers(G_GNUC_UNUSED Machine *machine, G_GNUC_UNUSED bool runs,
                              G_GNUC_UNUSED const MachineSpec *spec)
{
    return (Enforcers){ENFORCER_NONE};
}

static int64_t count_nothing(G_GNUC_UNUSED Machine *machine, G_GNUC_UNUSED Counter counter)
{
    return -1;
}

void provider_complete(Provider *provider)
{
    static const char *const usual[] = {"shell", "python", "filesystem", NULL};
    provider->capabilities = provider->capabilities ?: usual;
    provider->check_limits = provider->check_limits ?: keep_no_limits;
    provider->environment = provider->environment ?: no_variables;
    provider->freeze = provider->freeze ?: never_freeze;
    provider->go_offline = provider->go_offline ?: stay_online;
    provider->enforcers = provider->enforcers ?: no_enforcers;
    provider->count = provider->count ?: count_nothing;
}

Profile provider_profile(Provider *provider, Wait wait)
{
    return provider->profile
               ? provider->profile(provider, wait)
               : (Profile){provider->capabilities, .lacks_isolation = provider->is_host};
}

bool machine_has(const Machine *machine, Feature feature)
{
    const Provider *provider = machine->provider;
    unsigned lacks = machine->lacks | (provider->freeze == never_freeze ? FEATURE_PAUSE : 0) |
                     (provider->capture ? 0 : FEATURE_SNAPSHOTS) |
                     (provider->is_host ? FEATURE_ISOLATION : 0);
    return !(lacks & feature);
}

json_t *machine_capabilities(const Machine *machine)
{
    static const char *const features[] = {"streams",   "terminals",   "signals",
                                           "links",     "ports",       "pause",
                                           "snapshots", "persistence", "isolation"};
    Profile profile = provider_profile(machine->provider, wait_at_most(WAIT_FOREVER, 0));
    json_t *names = json_from_strings((char *const *)profile.capabilities);
    for (unsigned i = 0; i < G_N_ELEMENTS(features); i++)
        if (machine_has(machine, 1U << i))
            json_array_append_new(names, json_string(features[i]));
    return names;
}

bool provider_check_user(const Provider *provider, const char *user, GError **error)
{
    static const char *const root[] = {"root", "0", "root:root", "0:0", NULL};
    if (!*user)
        return fail(error, ERROR_INVALID, "the user is empty; name one, or leave it out");
    if (provider->is_host)
        return g_str_equal(user, g_get_user_name()) ||
               fail(error, ERROR_UNSUPPORTED,
                    "cannot act as \"%s\": on the host, everything runs as %s, like hutchd", user,
                    g_get_user_name());
    return provider->has_users || g_strv_contains(root, user) ||
           fail(error, ERROR_UNSUPPORTED,
                "cannot act as \"%s\": with no subordinate ids, a sandbox has no user but root; "
                "`hutch doctor` says how to get some",
                user);
}

bool provider_check_gpu(Provider *provider, const GpuWish *wish, GError **error)
{
    return wish->need != GPU_WANTED ||
           (provider->check_gpu ? provider->check_gpu(provider, wish, error)
                                : provider_lacks(provider, "GPUs", error));
}

bool provider_check_unconfined(const Provider *provider, const Resources *resources, GError **error)
{
    if (resources->cpu > 0 || resources->memory || resources->pids)
        return provider_lacks(provider, "limits on cpu, memory or pids", error);
    return resources->network.mode == NETWORK_UNSET ||
           provider_lacks(provider, "network policies", error);
}

#include "sandbox/grant.h"

#include "sandbox/internal.h"

/* A built-in may be configured with its version. */
static bool names(const char *configured, const char *template)
{
    g_autofree char *versioned = g_strconcat(template, "@1", NULL);
    return configured && template &&
           (g_str_equal(configured, template) || g_str_equal(configured, versioned));
}

static bool check_allowed(const Config *config, const char *template, const char *holder,
                          GError **error)
{
    if (config->sandbox.containers == CONTAINERS_FOR_NOBODY)
        return fail(error, ERROR_FORBIDDEN,
                    "the template's [policy] asks for containers, and the operator has set "
                    "sandbox.containers to \"nobody\"");
    return !holder || config->sandbox.containers == CONTAINERS_FOR_EVERYONE ||
           names(config->sandbox.template, template) || names(config->bay.template, template) ||
           fail(error, ERROR_FORBIDDEN,
                "the template's [policy] asks for containers, which a user gets only if the "
                "operator makes it sandbox.template, or sets sandbox.containers to \"everyone\"");
}

bool grant_check(const Registry *registry, Provider *provider, Policy policy, const char *template,
                 const char *holder, GError **error)
{
    if (!policy.containers)
        return true;
    g_autoptr(Config) config = settings_get(registry->settings);
    return check_allowed(config, template, holder, error) &&
           (provider->check_containers ? provider->check_containers(provider, error)
                                       : provider_lacks(provider, "containers", error));
}

#include "sandbox/grant.h"

#include "sandbox/internal.h"

/* A built-in may be configured as "builtin:NAME", and with its version. */
static bool names(const char *configured, const char *template)
{
    if (configured && g_str_has_prefix(configured, "builtin:"))
        configured += strlen("builtin:");
    g_autofree char *versioned = g_strconcat(template, "@1", NULL);
    return configured && template &&
           (g_str_equal(configured, template) || g_str_equal(configured, versioned));
}

/* These two give what users are kept from, or NULL. */
static const char *privilege_of_policy(const Config *config, Policy policy)
{
    return policy.containers && config->sandbox.containers != CONTAINERS_FOR_EVERYONE
               ? "runs containers, and sandbox.containers is not \"everyone\""
               : NULL;
}

static const char *privilege_of(const Config *config, const Template *template)
{
    if (template->installation == INSTALLATION_HOST)
        return "shows the host's files";
    if (template->resources.gpu.need == GPU_WANTED)
        return "takes a GPU";
    return privilege_of_policy(config, template->policy);
}

static bool check_privilege(const Config *config, const char *template, const char *privilege,
                            GError **error)
{
    return !privilege || names(config->sandbox.template, template) ||
           names(config->bay.template, template) ||
           fail(error, ERROR_FORBIDDEN,
                "the template \"%s\" %s, so a user gets it only where it is sandbox.template or "
                "bay.template",
                template, privilege);
}

bool grant_is_needless(const Config *config, const Template *template)
{
    return !privilege_of(config, template);
}

bool grant_check_choice(const Config *config, const Template *template, GError **error)
{
    return check_privilege(config, template->name, privilege_of(config, template), error);
}

bool grant_check(const Registry *registry, Provider *provider, Policy policy, const char *template,
                 const char *holder, GError **error)
{
    if (!policy.containers)
        return true;
    g_autoptr(Config) config = settings_get(registry->settings);
    if (config->sandbox.containers == CONTAINERS_FOR_NOBODY)
        return fail(error, ERROR_FORBIDDEN,
                    "the template's [policy] asks for containers, and the operator has set "
                    "sandbox.containers to \"nobody\"");
    return (!holder ||
            check_privilege(config, template, privilege_of_policy(config, policy), error)) &&
           (provider->check_containers ? provider->check_containers(provider, error)
                                       : provider_lacks(provider, "containers", error));
}

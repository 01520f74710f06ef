/* A profile is a built-in template, or the operator's default. None is a path from a caller. */

#include "api/bay/internal.h"
#include "sandbox/grant.h"

static Template *load(const Api *api, const char *template, GError **error)
{
    return template_load(api->preparer->builtins, template, NULL, error);
}

/* What needs a grant is offered only where the operator has made it the default. A member has
 * only that, since another template may have more memory, or a network that the default lacks. */
static char **list_profiles(const Request *request, const Config *config)
{
    const Api *api = request_context(request);
    bool may_choose = principal_is_admin(request_principal(request), config);
    g_autoptr(GStrvBuilder) profiles = g_strv_builder_new();
    g_auto(GStrv) names = template_list(api->preparer->builtins);
    g_strv_builder_add(profiles, BAY_DEFAULT_PROFILE);
    for (char **name = names; may_choose && *name; name++) {
        g_autoptr(Template) template = load(api, *name, NULL);
        if (template && grant_is_needless(config, template))
            g_strv_builder_add(profiles, *name);
    }
    return g_strv_builder_end(profiles);
}

char *bay_template_of(const Request *request, const char *profile, GError **error)
{
    const Api *api = request_context(request);
    g_autoptr(Config) config = settings_get(api->settings);
    if (g_str_equal(profile, BAY_DEFAULT_PROFILE))
        return g_strdup(config->bay.template ?: config->sandbox.template);
    g_auto(GStrv) profiles = list_profiles(request, config);
    if (g_strv_contains((const char *const *)profiles, profile))
        return g_strdup(profile);
    g_autofree char *known = g_strjoinv(", ", profiles);
    return fail_null(error, ERROR_INVALID, "there is no profile \"%.100s\"; this token has %s",
                     profile, known);
}

json_t *bay_capabilities_of(const Api *api, const char *template, GError **error)
{
    g_autoptr(Template) loaded = load(api, template, error);
    if (!loaded)
        return NULL;
    return json_pack("[s, s, s, s*]", "filesystem", "python", "shell",
                     json_object_get(loaded->controls, "browser") ? "browser" : NULL);
}

bool bay_get_profiles(Request *request, GError **error)
{
    const Api *api = request_context(request);
    g_autoptr(Config) config = settings_get(api->settings);
    g_auto(GStrv) profiles = list_profiles(request, config);
    json_auto_t *items = json_array();
    for (char **profile = profiles; *profile; profile++) {
        g_autofree char *template = bay_template_of(request, *profile, error);
        json_t *capabilities = template ? bay_capabilities_of(api, template, error) : NULL;
        if (!capabilities)
            return false;
        json_array_append_new(items, json_pack("{s:s, s:s, s:{}, s:o, s:I}", "id", *profile,
                                               "image", *profile, "resources", "capabilities",
                                               capabilities, "idle_timeout",
                                               (json_int_t)config->sandbox.idle_timeout / 1000));
    }
    return respond_list(request, STATUS_OK, "items", json_incref(items));
}

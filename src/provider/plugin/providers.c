/* Which plugin stands behind which provider. */

#include "base/paths.h"
#include "provider/plugin/internal.h"

enum {
    LISTING_PATIENCE_MS = 3000
};

/* The functions up to accept() need the lock. */
static PluginProvider *look_up(const PluginProviders *providers, const char *id)
{
    for (unsigned i = 0; i < providers->all->len; i++)
        if (g_str_equal(((PluginProvider *)providers->all->pdata[i])->id, id))
            return providers->all->pdata[i];
    return NULL;
}

static void add_provider(PluginProviders *providers, const char *id)
{
    PluginProvider *provider = g_new(PluginProvider, 1);
    *provider = (PluginProvider){plugin_provider_calls, providers, g_strdup(id),
                                 g_build_filename(providers->folder, id, NULL)};
    provider->provider.name = provider->id;
    provider_complete(&provider->provider);
    g_ptr_array_add(providers->all, provider);
}

static bool outranks(const Offer *offer, const Offer *rival)
{
    return offer->replace != rival->replace
               ? offer->replace
               : plugin_rank(offer->plugin) > plugin_rank(rival->plugin);
}

/* One that was replaced holds again once its rival has gone. */
static const Offer *best_offer(const PluginProviders *providers, const char *id)
{
    const Offer *best = NULL;
    for (unsigned i = 0; i < providers->current->len; i++) {
        const Offer *offer = providers->current->pdata[i];
        if (g_str_equal(offer->id, id) && (!best || outranks(offer, best)))
            best = offer;
    }
    return best;
}

static void drop_offers(PluginProviders *providers, const Plugin *plugin)
{
    for (unsigned i = providers->current->len; i-- > 0;)
        if (((const Offer *)providers->current->pdata[i])->plugin == plugin)
            g_ptr_array_remove_index(providers->current, i);
}

/* A plugin that starts again mostly says the same, which then takes no more memory. */
static Offer *obtain_offer(PluginProviders *providers, Plugin *plugin, json_t *declaration,
                           GError **error)
{
    for (unsigned i = 0; i < providers->offers->len; i++) {
        Offer *offer = providers->offers->pdata[i];
        if (offer->plugin == plugin && json_equal(offer->declaration, declaration))
            return offer;
    }
    Offer *offer = offer_new(providers, plugin, declaration, error);
    if (offer)
        g_ptr_array_add(providers->offers, offer);
    return offer;
}

static bool add_offer(PluginProviders *providers, Plugin *plugin, json_t *declaration,
                      GError **error)
{
    Offer *offer = obtain_offer(providers, plugin, declaration, error);
    if (!offer)
        return false;
    /* One that was loaded first is replaced, also where the later one was quicker to start. */
    const Offer *rival = best_offer(providers, offer->id);
    if (rival && !offer->replace &&
        !(rival->replace && plugin_rank(rival->plugin) > plugin_rank(plugin)))
        return fail(error, ERROR_CONFLICT, "plugin %s offers it already, and `replace` is not set",
                    plugin_name(rival->plugin));
    if (!look_up(providers, offer->id))
        add_provider(providers, offer->id);
    g_ptr_array_add(providers->current, offer);
    return true;
}

static bool accept(void *context, Plugin *plugin, json_t *declaration, GError **error)
{
    PluginProviders *providers = context;
    const json_t *list = json_object_get(declaration, "providers");
    if (list && (!json_is_array(list) || json_array_size(list) > 16))
        return fail(error, ERROR_INVALID, "\"providers\" must be a list of at most 16");
    HOLD(&providers->mutex);
    drop_offers(providers, plugin);
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (!add_offer(providers, plugin, entry, error))
            return fail_prefix(error, "provider \"%.100s\": ", json_get_string(entry, "id") ?: "");
    return true;
}

static void withdraw(void *context, Plugin *plugin)
{
    PluginProviders *providers = context;
    HOLD(&providers->mutex);
    drop_offers(providers, plugin);
}

static const Offer *current_offer(PluginProviders *providers, const char *id)
{
    HOLD(&providers->mutex);
    return best_offer(providers, id);
}

const Offer *offer_await(const PluginProvider *provider, Wait wait, GError **error)
{
    PluginProviders *providers = provider->providers;
    while (!current_offer(providers, provider->id) && plugins_await(providers->plugins, wait))
        continue;
    return current_offer(providers, provider->id)
               ?: fail_null(error, ERROR_CONFLICT,
                            "the plugin of the provider \"%s\" is not loaded; see `hutch plugins`",
                            provider->id);
}

static GPtrArray *list_now(PluginProviders *providers)
{
    HOLD(&providers->mutex);
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_extend(list, providers->all, NULL, NULL);
    return list;
}

static void greet(void *providers, Plugin *plugin)
{
    g_autoptr(GPtrArray) all = list_now(providers);
    for (unsigned i = 0; i < all->len; i++) {
        const PluginProvider *provider = all->pdata[i];
        const Offer *offer = current_offer(providers, provider->id);
        if (offer && offer->plugin == plugin)
            destroy_the_doomed(provider, offer);
    }
}

static Provider *find_now(PluginProviders *providers, const char *name)
{
    HOLD(&providers->mutex);
    return (Provider *)look_up(providers, name);
}

static Provider *find(void *context, const char *name)
{
    PluginProviders *providers = context;
    while (!find_now(providers, name) && plugins_await(providers->plugins, WAIT_FOREVER))
        continue;
    return find_now(providers, name);
}

static GPtrArray *list(void *context)
{
    PluginProviders *providers = context;
    Wait wait = wait_at_most(WAIT_FOREVER, LISTING_PATIENCE_MS);
    while (plugins_await(providers->plugins, wait))
        continue;
    return list_now(providers);
}

ProviderSource plugin_providers_source(PluginProviders *providers)
{
    return (ProviderSource){find, list, providers};
}

static void provider_free(void *pointer)
{
    PluginProvider *provider = pointer;
    g_free(provider->id);
    g_free(provider->folder);
    g_free(provider);
}

PluginProviders *plugin_providers_open(Plugins *plugins, Settings *settings, const char *home,
                                       Provider *const *built_in, char **tool_names)
{
    PluginProviders *providers = g_new(PluginProviders, 1);
    *providers = (PluginProviders){
        plugins,
        settings,
        g_build_filename(home, "plugin-sandboxes", NULL),
        built_in,
        tool_names,
        .all = g_ptr_array_new_with_free_func(provider_free),
        .offers = g_ptr_array_new_with_free_func((GDestroyNotify)offer_free),
        .current = g_ptr_array_new(),
    };
    g_auto(GStrv) with_records = list_folder(providers->folder);
    for (char **id = with_records; *id; id++)
        add_provider(providers, *id);
    plugins_add_role(plugins, (PluginRole){accept, withdraw, greet, providers});
    return providers;
}

void plugin_providers_close(PluginProviders *providers)
{
    if (!providers)
        return;
    g_ptr_array_unref(providers->current);
    g_ptr_array_unref(providers->offers);
    g_ptr_array_unref(providers->all);
    g_strfreev(providers->tool_names);
    g_free(providers->folder);
    g_free(providers);
}

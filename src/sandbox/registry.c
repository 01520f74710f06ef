#include "base/id.h"
#include "base/text.h"
#include "sandbox/forward.h"
#include "sandbox/internal.h"
#include "store/gc.h"
#include "wire/fd.h"

enum {
    SETTLE_PATIENCE_MS = 1000
};

Sandbox *sandbox_new(Registry *registry, Provider *provider, const char *id, Blueprint *blueprint)
{
    Sandbox *sandbox = g_atomic_rc_box_new(Sandbox);
    *sandbox = (Sandbox){
        .registry = registry,
        .id = id ? g_strdup(id) : id_new(),
        .created_at = wall_clock_ms(),
        .used_at = wall_clock_ms(),
        .provider = provider,
        .blueprint = blueprint,
        .owner_fd = -1,
        .forwards = g_ptr_array_new(),
    };
    return sandbox;
}

static void sandbox_clear(void *pointer)
{
    Sandbox *sandbox = pointer;
    if (sandbox->machine)
        sandbox->provider->release(sandbox->machine);
    blueprint_free(sandbox->blueprint);
    g_ptr_array_unref(sandbox->forwards);
    g_free(sandbox->id);
    g_free(sandbox->owner);
    g_free(sandbox->holder);
    json_decref(sandbox->seat);
    g_free(sandbox->name);
}

Sandbox *sandbox_ref(Sandbox *sandbox)
{
    return g_atomic_rc_box_acquire(sandbox);
}

void sandbox_unref(Sandbox *sandbox)
{
    if (sandbox)
        g_atomic_rc_box_release_full(sandbox, sandbox_clear);
}

Registry *registry_open(Settings *settings, Store *store, Provider *const *providers,
                        ProviderSource more, Watcher *watcher, GError **error)
{
    Registry *registry = g_new(Registry, 1);
    *registry = (Registry){
        settings,
        store,
        providers,
        more,
        watcher,
        .by_id =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)sandbox_unref),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    for (Provider *const *provider = providers; *provider; provider++)
        provider_complete(*provider);
    if (!records_adopt(registry, error)) {
        registry_close(registry);
        return NULL;
    }
    gc_allow(store, true);
    gc_tidy(store, UINT64_MAX);
    return registry;
}

static void retire(void *pointer)
{
    Sandbox *sandbox = pointer;
    g_autoptr(GError) error = NULL;
    if (sandbox->owner) {
        sandbox_delete(sandbox, true);
        return;
    }
    HOLD(&sandbox->changing);
    if (sandbox->state <= SANDBOX_PAUSED && !sandbox_halt(sandbox, true, &error))
        g_warning("cannot stop sandbox %s: %s", sandbox->id, error->message);
    watch_nothing(sandbox);
    forwards_close(sandbox);
}

void registry_close(Registry *registry)
{
    if (!registry)
        return;
    gc_allow(registry->store, false);
    g_autoptr(GPtrArray) all = registry_list(registry, &PRINCIPAL_OPERATOR);
    for (unsigned i = 0; i < all->len; i++)
        watcher_defer(registry->watcher, sandbox_chore(all->pdata[i], retire));
    watcher_settle(registry->watcher, -1);
    g_hash_table_unref(registry->by_name);
    g_hash_table_unref(registry->by_id);
    g_free(registry);
}

Provider *registry_provider(const Registry *registry, const char *name, GError **error)
{
    if (!name)
        return registry->providers[0];
    for (Provider *const *provider = registry->providers; *provider; provider++)
        if (g_str_equal((*provider)->name, name))
            return *provider;
    return registry->more.find(registry->more.context, name)
               ?: fail_null(
                      error, ERROR_INVALID,
                      "there is no provider \"%.100s\"; see `hutch providers` and `hutch plugins`",
                      name);
}

GPtrArray *registry_providers(const Registry *registry)
{
    GPtrArray *all = registry->more.list(registry->more.context);
    for (int i = 0; registry->providers[i]; i++)
        g_ptr_array_insert(all, i, registry->providers[i]);
    return all;
}

void registry_settle(const Registry *registry)
{
    watcher_settle(registry->watcher, SETTLE_PATIENCE_MS);
    for (Provider *const *provider = registry->providers; *provider; provider++)
        if ((*provider)->idle)
            (*provider)->idle(*provider);
    watcher_settle(registry->watcher, SETTLE_PATIENCE_MS);
}

/* Neither a name nor a user's id has a line break. */
static char *key_of(const char *holder, const char *name)
{
    return g_strdup_printf("%s\n%s", holder ? holder : "", name);
}

static Sandbox *look_up(const Registry *registry, const char *holder, const char *name)
{
    g_autofree char *key = key_of(holder, name);
    Sandbox *sandbox = g_hash_table_lookup(registry->by_id, name);
    return sandbox ? sandbox : g_hash_table_lookup(registry->by_name, key);
}

static void forget_name(const Sandbox *sandbox)
{
    g_autofree char *key = sandbox->name ? key_of(sandbox->holder, sandbox->name) : NULL;
    if (key)
        g_hash_table_remove(sandbox->registry->by_name, key);
}

static char *suggest_name(const Registry *registry, const char *holder, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, registry->by_name);
    for (void *sandbox; g_hash_table_iter_next(&all, NULL, &sandbox);)
        if (g_strcmp0(((Sandbox *)sandbox)->holder, holder) == 0)
            g_ptr_array_add(names, ((Sandbox *)sandbox)->name);
    g_ptr_array_add(names, NULL);
    return text_suggestion(name, (const char *const *)names->pdata);
}

Sandbox *registry_find(Registry *registry, const Principal *principal, const char *name,
                       GError **error)
{
    HOLD(&registry->mutex);
    Sandbox *sandbox = look_up(registry, principal_user(principal), name);
    if (sandbox && !principal_holds(principal, sandbox->holder))
        sandbox = NULL;
    if (sandbox && sandbox->listed)
        return sandbox_ref(sandbox);
    g_autofree char *suggestion = suggest_name(registry, principal_user(principal), name);
    return fail_null(error, ERROR_NOT_FOUND, "there is no sandbox \"%s\"%s", name,
                     sandbox ? " yet; it is starting" : suggestion);
}

static int by_age(const void *a, const void *b)
{
    int64_t first = (*(Sandbox *const *)a)->created_at;
    int64_t second = (*(Sandbox *const *)b)->created_at;
    return (first > second) - (first < second);
}

GPtrArray *registry_list(Registry *registry, const Principal *principal)
{
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    HOLD(&registry->mutex);
    GHashTableIter all;
    g_hash_table_iter_init(&all, registry->by_id);
    for (void *sandbox; g_hash_table_iter_next(&all, NULL, &sandbox);)
        if (((Sandbox *)sandbox)->listed &&
            principal_holds(principal, ((Sandbox *)sandbox)->holder))
            g_ptr_array_add(list, sandbox_ref(sandbox));
    g_ptr_array_sort(list, by_age);
    return list;
}

void registry_add(Sandbox *sandbox)
{
    HOLD(&sandbox->registry->mutex);
    g_hash_table_insert(sandbox->registry->by_id, sandbox->id, sandbox_ref(sandbox));
}

void registry_publish(Sandbox *sandbox)
{
    HOLD(&sandbox->registry->mutex);
    sandbox->listed = sandbox->keeping != KEPT_HIDDEN;
}

void registry_remove(Sandbox *sandbox)
{
    Registry *registry = sandbox->registry;
    HOLD(&registry->mutex);
    forget_name(sandbox);
    g_hash_table_remove(registry->by_id, sandbox->id);
}

bool registry_name(Sandbox *sandbox, const char *name, GError **error)
{
    Registry *registry = sandbox->registry;
    if (name && !name_check(name, error))
        return false;
    HOLD(&sandbox->mutex);
    HOLD(&registry->mutex);
    const Sandbox *rival = name ? look_up(registry, sandbox->holder, name) : NULL;
    if (rival && rival != sandbox)
        return fail(error, ERROR_CONFLICT, "sandbox %s is already named \"%s\"", rival->id, name);
    forget_name(sandbox);
    if (name)
        g_hash_table_insert(registry->by_name, key_of(sandbox->holder, name), sandbox);
    g_free(sandbox->name);
    sandbox->name = g_strdup(name);
    return true;
}

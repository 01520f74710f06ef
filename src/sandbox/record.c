/* A sandbox's record in the database, and its adoption from that by a later hutchd. */

#include "sandbox/forward.h"
#include "sandbox/internal.h"

bool record_save(Sandbox *sandbox, GError **error)
{
    if (sandbox->keeping != KEPT_RECORDED)
        return true;
    json_t *record = json_pack(
        "{s:s, s:s, s:s?, s:s?, s:b, s:I, s:I, s:o, s:o, s:s*, s:O*, s:b, s:b}", "provider",
        sandbox->provider->name, "handle", sandbox->machine->handle, "name", sandbox->name, "owner",
        sandbox->owner, "paused", sandbox->state == SANDBOX_PAUSED, "created_at",
        (json_int_t)sandbox->created_at, "expires_at", (json_int_t)sandbox->expires_at, "forwards",
        forwards_to_json(sandbox), "blueprint", blueprint_to_json(sandbox->blueprint), "holder",
        sandbox->holder, "seat", sandbox->seat, "lacks_services", sandbox->lacks_services,
        "starting", sandbox->starts > 0);
    if (!record)
        return fail(error, ERROR_INVALID, "a setting of the sandbox is not valid UTF-8");
    /* No owner outlives a loss of power. */
    return database_put(sandbox->registry->store->database, TABLE_SANDBOXES, sandbox->id, record,
                        sandbox->owner ? SURVIVES_CRASH : SURVIVES_POWER_LOSS, error);
}

static void delete_record(const Registry *registry, const char *id)
{
    g_autoptr(GError) error = NULL;
    if (!database_put(registry->store->database, TABLE_SANDBOXES, id, NULL, SURVIVES_CRASH, &error))
        g_warning("the record of sandbox %s is left for the next hutchd to remove: %s", id,
                  error->message);
}

void record_delete(const Sandbox *sandbox)
{
    if (sandbox->keeping == KEPT_RECORDED)
        delete_record(sandbox->registry, sandbox->id);
}

static int64_t get_time(const json_t *record, const char *key)
{
    return json_integer_value(json_object_get(record, key));
}

static bool resume_watching(Sandbox *sandbox, const json_t *record, GError **error)
{
    forwards_restore(sandbox, json_object_get(record, "forwards"));
    if (!watch_owner(sandbox, error) ||
        !watch_expiry(sandbox, get_time(record, "expires_at"), error))
        return false;
    /* Nobody was told that it had started, and some of its services may be missing. */
    if (json_is_true(json_object_get(record, "starting")))
        return sandbox_halt(sandbox, !sandbox->owner, error) && record_save(sandbox, error);
    /* One that ended while it was paused must not be paused again after its next start. */
    if (sandbox->state == SANDBOX_STOPPED)
        return !json_is_true(json_object_get(record, "paused")) || record_save(sandbox, error);
    /* The last hutchd may have ended halfway through a pause or a snapshot. */
    return capacity_take(sandbox, true, error) && watch_exit(sandbox, error) &&
           watch_disk(sandbox, error) &&
           sandbox->provider->freeze(sandbox->machine, sandbox->state == SANDBOX_PAUSED,
                                     wait_at_most(WAIT_FOREVER, FREEZE_PATIENCE_MS), error);
}

/* Its watches delete it at once if its owner has ended or its time has passed. */
static bool adopt(Registry *registry, const char *id, json_t *record, GHashTable *kept,
                  GError **error)
{
    Provider *provider = registry_provider(registry, json_get_string(record, "provider"), error);
    Blueprint *blueprint = provider ? blueprint_from_json(json_object_get(record, "blueprint"),
                                                          registry->store->layers, error)
                                    : NULL;
    const char *handle = json_get_string(record, "handle");
    g_hash_table_add(kept, (char *)handle);
    if (!blueprint) {
        /* Its files wait for a hutchd that can read the record, and so must its layers. */
        const char *layer = json_get_string(json_object_get(record, "blueprint"), "layer");
        layers_get(registry->store->layers, layer ? layer : "");
        return false;
    }
    g_autoptr(Sandbox) sandbox = sandbox_new(registry, provider, id, blueprint);
    if (!(sandbox->machine = provider->adopt(provider, handle, &blueprint->machine))) {
        delete_record(registry, id);
        return true;
    }
    sandbox->owner = g_strdup(json_get_string(record, "owner"));
    sandbox->holder = g_strdup(json_get_string(record, "holder"));
    sandbox->seat = json_incref(json_object_get(record, "seat"));
    sandbox->lacks_services = json_is_true(json_object_get(record, "lacks_services"));
    sandbox->created_at = get_time(record, "created_at");
    sandbox->state = provider->exit_fd(sandbox->machine) < 0           ? SANDBOX_STOPPED
                     : json_is_true(json_object_get(record, "paused")) ? SANDBOX_PAUSED
                                                                       : SANDBOX_RUNNING;
    HOLD(&sandbox->changing);
    registry_add(sandbox);
    registry_publish(sandbox);
    return registry_name(sandbox, json_get_string(record, "name"), error) &&
           resume_watching(sandbox, record, error);
}

bool records_adopt(Registry *registry, GError **error)
{
    json_auto_t *records = database_load(registry->store->database, TABLE_SANDBOXES, error);
    if (!records)
        return false;
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    const char *id;
    json_t *record;
    json_object_foreach (records, id, record) {
        g_autoptr(GError) failure = NULL;
        if (!adopt(registry, id, record, kept, &failure))
            g_warning("cannot adopt sandbox %s in full: %s", id, failure->message);
    }
    watcher_settle(registry->watcher, -1);
    g_autoptr(GPtrArray) providers = registry_providers(registry);
    for (unsigned i = 0; i < providers->len; i++) {
        Provider *provider = providers->pdata[i];
        if (provider->sweep)
            provider->sweep(provider, kept);
    }
    return true;
}

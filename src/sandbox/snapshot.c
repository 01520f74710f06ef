#include "sandbox/snapshot.h"

#include "base/id.h"
#include "base/text.h"
#include "sandbox/internal.h"
#include "sandbox/memory.h"
#include "sandbox/mounts.h"
#include "store/gc.h"

static const char *const state_names[] = {"filesystem", "memory", NULL};

bool read_snapshot_state(G_GNUC_UNUSED const Field *field, json_t *value, void *member,
                         GError **error)
{
    int choice = 0;
    if (!read_choice(&(Field){.choices = state_names}, value, &choice, error))
        return false;
    *(SnapshotState *)member = STATE_FILESYSTEM + choice;
    return true;
}

static bool copy_files(Sandbox *sandbox, Draft *draft, Wait wait, GError **error)
{
    const Provider *provider = sandbox->provider;
    if (sandbox->state != SANDBOX_RUNNING)
        return provider->capture(sandbox->machine, draft, false, error);
    if (!provider->freeze(sandbox->machine, true, wait_at_most(wait, FREEZE_PATIENCE_MS), error))
        return false;
    bool copied = provider->capture(sandbox->machine, draft, false, error);
    Wait patience = wait_at_most(WAIT_FOREVER, FREEZE_PATIENCE_MS);
    return provider->freeze(sandbox->machine, false, patience, copied ? error : NULL) && copied;
}

/* The sandbox's blueprint, standing on a new layer with its files. With `tools`, it fills `memory`.
 */
static Blueprint *capture(Sandbox *sandbox, const Layer *tools, Draft *memory, Wait wait,
                          GError **error)
{
    Layers *layers = sandbox->registry->store->layers;
    g_auto(Draft) draft = layers_draft(layers);
    g_autoptr(Blueprint) copy = NULL;
    if (!sandbox->provider->capture) {
        provider_lacks(sandbox->provider, "snapshots", error);
        return NULL;
    }
    {
        HOLD(&sandbox->changing);
        json_auto_t *settings = blueprint_to_json(sandbox->blueprint);
        if (!sandbox_require(sandbox, SANDBOX_STOPPED, error) ||
            !(copy = blueprint_from_json(settings, layers, error)) ||
            !blueprint_check_whole(copy, error) ||
            !(tools ? sandbox_save_memory(sandbox, tools, &draft, memory, wait, error)
                    : copy_files(sandbox, &draft, wait, error)))
            return NULL;
    }
    Layer *layer = draft_commit(&draft, copy->machine.layer, NULL, error);
    blueprint_set_layer(copy, layer);
    return layer ? g_steal_pointer(&copy) : NULL;
}

static json_t *describe(const json_t *record)
{
    const json_t *blueprint = json_object_get(record, "blueprint");
    return json_pack("{s:s, s:s?, s:s?, s:s?, s:s, s:O, s:o}", "id", json_get_string(record, "id"),
                     "name", json_get_string(record, "name"), "template",
                     json_get_string(blueprint, "template"), "image",
                     json_get_string(blueprint, "image"), "state",
                     state_names[json_object_get(record, CATALOG_MEMORY) != NULL], "size",
                     json_object_get(record, "size"), "created_at",
                     json_from_time(json_integer_value(json_object_get(record, "created_at"))));
}

bool snapshot_check_name(Store *store, const char *name, bool replace, GError **error)
{
    if (!name)
        return true;
    g_autoptr(Layer) layer = NULL;
    json_auto_t *rival = catalog_find(store->snapshots, name, &layer);
    if (rival && (!replace || g_str_equal(name, json_get_string(rival, "id"))))
        return fail(error, ERROR_CONFLICT,
                    "a snapshot is already named \"%s\"; replace it, or remove it first", name);
    return name_check(name, error);
}

static json_t *record_of(Blueprint *blueprint, const char *name, const Layer *memory)
{
    g_autofree char *id = id_new();
    g_autoptr(GArray) mounts = g_steal_pointer(&blueprint->machine.mounts);
    text_replace(&blueprint->snapshot, id);
    const Layer *layer = blueprint->machine.layer;
    uint64_t size = layer_size(layer) + layer_size(memory);
    return json_pack("{s:s, s:s*, s:s, s:I, s:I, s:o, s:s*, s:o*}", "id", id, "name", name, "layer",
                     layer_id(layer), "size", (json_int_t)size, "created_at",
                     (json_int_t)wall_clock_ms(), "blueprint", blueprint_to_json(blueprint),
                     CATALOG_MEMORY, memory ? layer_id(memory) : NULL, "memory_mounts",
                     memory ? mounts_to_json(mounts) : NULL);
}

json_t *snapshot_keep(Store *store, Blueprint *blueprint, const char *name, bool replace,
                      GError **error)
{
    json_auto_t *record = record_of(blueprint, name, NULL);
    return catalog_put(store->snapshots, record, replace, error) ? describe(record) : NULL;
}

json_t *snapshot_take(Sandbox *sandbox, const char *name, bool replace, Layer *tools, Wait wait,
                      GError **error)
{
    Store *store = sandbox->registry->store;
    if (!snapshot_check_name(store, name, replace, error))
        return NULL;
    g_auto(Draft) draft = tools ? layers_draft(store->layers) : (Draft){0};
    g_autoptr(Blueprint) blueprint = capture(sandbox, tools, &draft, wait, error);
    g_autoptr(Layer) memory = blueprint && tools ? draft_commit(&draft, tools, NULL, error) : NULL;
    if (!blueprint || (tools && !memory))
        return NULL;
    json_auto_t *record = record_of(blueprint, name, memory);
    return catalog_put(store->snapshots, record, replace, error) ? describe(record) : NULL;
}

static json_t *find(Store *store, const char *name, Layer **layer, GError **error)
{
    json_t *record = catalog_find(store->snapshots, name, layer);
    if (!record)
        error_set(error, ERROR_NOT_FOUND,
                  "there is no snapshot \"%s\"; `hutch snapshots` lists them", name);
    return record;
}

json_t *snapshot_describe(Store *store, const char *name, GError **error)
{
    g_autoptr(Layer) layer = NULL;
    json_auto_t *record = find(store, name, &layer, error);
    return record ? describe(record) : NULL;
}

json_t *snapshot_list(Store *store)
{
    return catalog_describe(store->snapshots, describe);
}

Blueprint *snapshot_restore(Store *store, const char *name, GError **error)
{
    g_autoptr(Layer) layer = NULL;
    json_auto_t *record = find(store, name, &layer, error);
    return record ? blueprint_from_json(json_object_get(record, "blueprint"), store->layers, error)
                  : NULL;
}

void saved_memory_clear(SavedMemory *saved)
{
    layer_unref(saved->layer);
    json_decref(saved->mounts);
}

bool snapshot_find_memory(Store *store, const char *name, SavedMemory *saved)
{
    g_autoptr(Layer) files = NULL;
    json_auto_t *record = catalog_find(store->snapshots, name, &files);
    const char *id = json_get_string(record, CATALOG_MEMORY);
    if (id)
        *saved = (SavedMemory){layers_get(store->layers, id),
                               json_incref(json_object_get(record, "memory_mounts"))};
    return id != NULL;
}

bool snapshot_remove(Registry *registry, const char *name, GError **error)
{
    Store *store = registry->store;
    Layer *layer = NULL;
    json_auto_t *record = find(store, name, &layer, error);
    layer_unref(layer);
    if (!record || !catalog_remove(store->snapshots, json_get_string(record, "id"), error))
        return false;
    registry_settle(registry);
    gc_tidy(store, UINT64_MAX);
    return true;
}

static bool add_copy(Sandbox *source, json_t *settings, Lifetime lifetime, GPtrArray *copies,
                     Wait wait, GError **error)
{
    Registry *registry = source->registry;
    if (!wait_sleep(wait, 0))
        return fail_errno(error, "the copies were not finished");
    Blueprint *blueprint = blueprint_from_json(settings, registry->store->layers, error);
    Sandbox *copy =
        blueprint ? sandbox_create(registry, source->provider, blueprint, lifetime, wait, error)
                  : NULL;
    if (copy)
        g_ptr_array_add(copies, copy);
    return copy != NULL;
}

GPtrArray *sandbox_fork(Sandbox *sandbox, unsigned count, Lifetime lifetime, Wait wait,
                        GError **error)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    Blueprint *blueprint = capture(sandbox, NULL, NULL, wait, error);
    json_auto_t *settings = blueprint ? blueprint_to_json(blueprint) : NULL;
    while (blueprint && copies->len < count &&
           add_copy(sandbox, settings, lifetime, copies, wait, error))
        continue;
    blueprint_free(blueprint);
    if (copies->len == count)
        return g_steal_pointer(&copies);
    for (unsigned i = 0; i < copies->len; i++)
        sandbox_delete(copies->pdata[i], true);
    gc_tidy(sandbox->registry->store, UINT64_MAX);
    return NULL;
}

Layer *sandbox_commit(Sandbox *sandbox, const char *key, GError **error)
{
    g_auto(Draft) draft = layers_draft(sandbox->registry->store->layers);
    HOLD(&sandbox->changing);
    if (!sandbox_require(sandbox, SANDBOX_RUNNING, error) || !sandbox_halt(sandbox, false, error) ||
        !sandbox->provider->capture(sandbox->machine, &draft, true, error))
        return NULL;
    return draft_commit(&draft, sandbox->blueprint->machine.layer, key, error);
}

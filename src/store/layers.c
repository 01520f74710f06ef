#include "store/layers.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/id.h"
#include "base/lock.h"
#include "wire/fd.h"

#define FOLDER "layers"

enum {
    SNAPSHOT_RUN_MAX = 24,    /* a missing file is looked for in every layer */
    USE_PRECISION_MS = 60000, /* of the time of last use, on disk */
};

struct Layers {
    Database *database;
    Launcher *launcher;
    int folder;
    GMutex mutex;
    GQueue all; /* each after its parent */
    GHashTable *by_id, *by_key;
};

struct Layer {
    Layers *layers;
    char *id;
    char *key;
    Layer *parent;
    uint64_t size;
    /* Under the mutex. */
    int64_t used_at, saved_used_at;
    unsigned leases, children;
};

static char *folder_of(const char *id)
{
    return g_strconcat(FOLDER "/", id, NULL);
}

static void layer_free(void *pointer)
{
    Layer *layer = pointer;
    g_free(layer->id);
    g_free(layer->key);
    g_free(layer);
}

static void enter(Layers *layers, Layer *layer)
{
    layer->saved_used_at = layer->used_at;
    if (layer->parent)
        layer->parent->children++;
    g_queue_push_tail(&layers->all, layer);
    g_hash_table_insert(layers->by_id, layer->id, layer);
    /* Of two with one key, the later has it, unless the earlier was reinstated since. */
    const Layer *rival = layer->key ? g_hash_table_lookup(layers->by_key, layer->key) : NULL;
    if (layer->key && (!rival || layer->leases || rival->used_at <= layer->used_at))
        g_hash_table_replace(layers->by_key, layer->key, layer);
}

static bool save(const Layer *layer, int64_t used_at, GError **error)
{
    json_t *record =
        json_pack("{s:s, s:s?, s:I, s:I}", "parent", layer_id(layer->parent), "key", layer->key,
                  "size", (json_int_t)layer->size, "used_at", (json_int_t)used_at);
    return database_put(layer->layers->database, TABLE_LAYERS, layer->id, record, SURVIVES_CRASH,
                        error);
}

/* A record without its folder is no layer, so one that a full disk keeps here does no harm. */
static void drop_record(const Layers *layers, const char *id)
{
    database_put(layers->database, TABLE_LAYERS, id, NULL, SURVIVES_CRASH, NULL);
}

static void load(Layers *layers, const char *id, const json_t *record)
{
    const char *parent_id = json_get_string(record, "parent");
    Layer *parent = g_hash_table_lookup(layers->by_id, parent_id);
    if (faccessat(layers->folder, id, F_OK, 0) < 0 || (*parent_id && !parent)) {
        g_warning("layer %s has lost its files, or those below it", id);
        drop_record(layers, id);
        return;
    }
    Layer *layer = g_new(Layer, 1);
    *layer = (Layer){layers,
                     g_strdup(id),
                     g_strdup(json_get_string(record, "key")),
                     parent,
                     (uint64_t)json_integer_value(json_object_get(record, "size")),
                     json_integer_value(json_object_get(record, "used_at"))};
    enter(layers, layer);
}

static void remove_folder(const Layers *layers, const char *folder)
{
    g_autoptr(GError) error = NULL;
    if (!launcher_remove(layers->launcher, folder, &error))
        g_warning("%s", error->message);
}

static bool load_all(Layers *layers, GError **error)
{
    json_auto_t *records = database_load(layers->database, TABLE_LAYERS, error);
    const char *id;
    json_t *record;
    json_object_foreach (records, id, record)
        load(layers, id, record);
    auto_dir *dir = records ? dir_open(layers->folder, ".") : NULL;
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        g_autofree char *folder = folder_of(entry->d_name);
        if (!g_hash_table_contains(layers->by_id, entry->d_name))
            remove_folder(layers, folder);
    }
    return records != NULL;
}

Layers *layers_open(Database *database, Launcher *launcher, GError **error)
{
    Layers *layers = g_new(Layers, 1);
    *layers = (Layers){
        .database = database,
        .launcher = launcher,
        .folder = launcher_open_folder(launcher, FOLDER, error),
        .by_id = g_hash_table_new(g_str_hash, g_str_equal),
        .by_key = g_hash_table_new(g_str_hash, g_str_equal),
    };
    if (layers->folder >= 0 && load_all(layers, error))
        return layers;
    layers_close(layers);
    return NULL;
}

void layers_close(Layers *layers)
{
    if (!layers)
        return;
    g_hash_table_unref(layers->by_id);
    g_hash_table_unref(layers->by_key);
    g_queue_clear_full(&layers->all, layer_free);
    fd_close(&layers->folder);
    g_free(layers);
}

static Layer *lease(Layers *layers, GHashTable *index, const char *name)
{
    HOLD(&layers->mutex);
    Layer *layer = g_hash_table_lookup(index, name);
    if (layer)
        layer->leases++;
    return layer;
}

Layer *layers_get(Layers *layers, const char *id)
{
    return lease(layers, layers->by_id, id);
}

Layer *layers_find(Layers *layers, const char *key)
{
    return lease(layers, layers->by_key, key);
}

Layer *layer_ref(Layer *layer)
{
    return layer ? layers_get(layer->layers, layer->id) : NULL;
}

void layer_unref(Layer *layer)
{
    if (!layer)
        return;
    HOLD(&layer->layers->mutex);
    layer->leases--;
}

void layer_touch(Layer *layer)
{
    if (!layer)
        return;
    int64_t now = wall_clock_ms();
    g_mutex_lock(&layer->layers->mutex);
    layer->used_at = now;
    bool stale = now - layer->saved_used_at > USE_PRECISION_MS;
    if (stale)
        layer->saved_used_at = now;
    g_mutex_unlock(&layer->layers->mutex);
    if (stale)
        save(layer, now, NULL);
}

void layer_reinstate(Layer *layer)
{
    for (; layer; layer = layer->parent) {
        int64_t now = wall_clock_ms() + 1;
        g_mutex_lock(&layer->layers->mutex);
        layer->used_at = layer->saved_used_at = now;
        g_hash_table_replace(layer->layers->by_key, layer->key, layer);
        g_mutex_unlock(&layer->layers->mutex);
        save(layer, now, NULL);
    }
}

const char *layer_id(const Layer *layer)
{
    return layer ? layer->id : "";
}

bool layer_is_snapshot(const Layer *layer)
{
    return layer && !layer->key;
}

uint64_t layer_size(const Layer *layer)
{
    return layer ? layer->size : 0;
}

uint64_t layer_stack_size(const Layer *layer)
{
    return layer ? layer->size + layer_stack_size(layer->parent) : 0;
}

void layer_list_folders(const Layer *layer, GStrvBuilder *folders)
{
    for (; layer; layer = layer->parent) {
        g_autofree char *folder = folder_of(layer->id);
        g_strv_builder_add(folders, folder);
    }
}

Draft layers_draft(Layers *layers)
{
    char *id = id_new();
    return (Draft){layers, id, g_strconcat(FOLDER "/", id, ".draft", NULL)};
}

void draft_clear(Draft *draft)
{
    if (draft->id)
        remove_folder(draft->layers, draft->folder);
    g_free(draft->id);
    g_free(draft->folder);
}

/* Replaces the draft by one that holds the run of snapshots below it too, if that is long. */
static bool flatten(Draft *draft, Layer **parent, GError **error)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    Layer *base = *parent;
    for (; layer_is_snapshot(base); base = base->parent)
        g_ptr_array_insert(folders, 0, folder_of(base->id));
    if (folders->len < SNAPSHOT_RUN_MAX)
        return true;
    g_ptr_array_add(folders, g_strdup(draft->folder));
    g_ptr_array_add(folders, NULL);
    g_auto(Draft) other = layers_draft(draft->layers);
    TreeOrder order = {(char **)folders->pdata, other.folder};
    if (!launcher_tree(draft->layers->launcher, ORDER_MERGE, &order, NULL, error))
        return false;
    Draft merged = other;
    other = *draft;
    *draft = merged;
    *parent = base;
    return true;
}

static bool give_final_name(Draft *draft, GError **error)
{
    g_autofree char *folder = folder_of(draft->id);
    TreeOrder order = {(char *[]){draft->folder, NULL}, folder};
    if (!launcher_tree(draft->layers->launcher, ORDER_MOVE, &order, &draft->size, error)) {
        remove_folder(draft->layers, folder); /* the failure may have come after the rename */
        return false;
    }
    g_free(draft->folder);
    draft->folder = g_steal_pointer(&folder);
    return true;
}

Layer *draft_commit(Draft *draft, Layer *parent, const char *key, GError **error)
{
    Layers *layers = draft->layers;
    if (!key && !flatten(draft, &parent, error))
        return NULL;
    if (!give_final_name(draft, error))
        return NULL;
    Layer fresh = {layers,      draft->id,       (char *)key, parent,
                   draft->size, wall_clock_ms(), .leases = 1};
    /* A lasting record that refers to the layer takes this earlier one to the disk with it. */
    if (!save(&fresh, fresh.used_at, error))
        return NULL;
    Layer *layer = g_memdup2(&fresh, sizeof fresh);
    layer->key = g_strdup(key);
    draft->id = NULL;
    HOLD(&layers->mutex);
    enter(layers, layer);
    return layer;
}

static bool is_cached(const Layers *layers, const Layer *layer)
{
    return layer->key && g_hash_table_lookup(layers->by_key, layer->key) == layer;
}

GArray *layers_survey(Layers *layers)
{
    GArray *survey = g_array_new(false, false, sizeof(LayerFacts));
    HOLD(&layers->mutex);
    for (const GList *link = layers->all.head; link; link = link->next) {
        Layer *layer = link->data;
        LayerFacts facts = {layer,         layer->parent,
                            layer->size,   layer->used_at,
                            layer->leases, is_cached(layers, layer) ? layer->key : NULL};
        g_array_append_val(survey, facts);
    }
    return survey;
}

static bool withdraw(Layers *layers, Layer *layer)
{
    HOLD(&layers->mutex);
    if (layer->leases || layer->children)
        return false;
    if (is_cached(layers, layer))
        g_hash_table_remove(layers->by_key, layer->key);
    g_hash_table_remove(layers->by_id, layer->id);
    g_queue_remove(&layers->all, layer);
    if (layer->parent)
        layer->parent->children--;
    return true;
}

bool layers_remove(Layers *layers, Layer *layer, bool *removed, GError **error)
{
    *removed = withdraw(layers, layer);
    if (!*removed)
        return true;
    /* Half a layer must never be taken for a whole one. A rename sees to that, as a record without
     * its folder is dropped, and needs no free space, as deleting the record may. */
    g_autofree char *id = g_steal_pointer(&layer->id);
    g_autofree char *doomed = g_strconcat(id, ".removed", NULL);
    g_autofree char *folder = folder_of(doomed);
    layer_free(layer);
    if (renameat(layers->folder, id, layers->folder, doomed) < 0)
        return fail_errno(error, "cannot remove layer %s", id);
    bool is_gone = launcher_remove(layers->launcher, folder, error);
    drop_record(layers, id);
    return is_gone;
}

#include "store/catalog.h"

#include "base/lock.h"

struct Catalog {
    Database *database;
    Table table;
    Layers *layers;
    GMutex writing; /* spans a change, and so the disk */
    GMutex mutex;   /* spans no I/O; a change of `records` holds both */
    json_t *records;
};

Catalog *catalog_open(Database *database, Table table, Layers *layers, GError **error)
{
    Catalog *catalog = g_new(Catalog, 1);
    *catalog = (Catalog){database, table, layers, .records = database_load(database, table, error)};
    if (catalog->records) {
        catalog_prune(catalog);
        return catalog;
    }
    catalog_close(catalog);
    return NULL;
}

void catalog_close(Catalog *catalog)
{
    if (catalog)
        json_decref(catalog->records);
    g_free(catalog);
}

static json_t *find_by_name(const Catalog *catalog, const char *name)
{
    const char *id;
    json_t *record;
    json_object_foreach (catalog->records, id, record)
        if (name && g_strcmp0(json_get_string(record, "name"), name) == 0)
            return record;
    return NULL;
}

static bool lease(const Catalog *catalog, const json_t *record, Layer **layer)
{
    const char *id = json_get_string(record, "layer");
    *layer = layers_get(catalog->layers, id);
    return *layer || !*id;
}

json_t *catalog_find(Catalog *catalog, const char *name, Layer **layer)
{
    HOLD(&catalog->mutex);
    json_t *record = json_object_get(catalog->records, name);
    if (!record)
        record = find_by_name(catalog, name);
    return record && lease(catalog, record, layer) ? json_incref(record) : NULL;
}

json_t *catalog_describe(Catalog *catalog, json_t *(*describe)(const json_t *record))
{
    HOLD(&catalog->mutex);
    json_t *list = json_array();
    const char *id;
    json_t *record;
    json_object_foreach (catalog->records, id, record)
        json_array_append_new(list, describe(record));
    return list;
}

static void remember(Catalog *catalog, json_t *changes)
{
    HOLD(&catalog->mutex);
    const char *id;
    json_t *record;
    json_object_foreach (changes, id, record) {
        if (json_is_null(record))
            json_object_del(catalog->records, id);
        else
            json_object_set(catalog->records, id, record);
    }
}

static bool apply(Catalog *catalog, json_t *changes, GError **error)
{
    if (!database_change(catalog->database, catalog->table, changes, SURVIVES_POWER_LOSS, error))
        return false;
    remember(catalog, changes);
    return true;
}

bool catalog_put(Catalog *catalog, json_t *record, bool replace, GError **error)
{
    HOLD(&catalog->writing);
    const char *name = json_get_string(record, "name");
    json_t *rival = find_by_name(catalog, name);
    if (rival && !replace)
        return fail(error, ERROR_CONFLICT, "the name \"%s\" is taken", name);
    json_auto_t *changes = json_object();
    if (rival) {
        json_t *nameless = json_copy(rival);
        json_object_del(nameless, "name");
        json_object_set_new(nameless, "replaced", json_true());
        json_object_set_new(changes, json_get_string(rival, "id"), nameless);
    }
    json_object_set(changes, json_get_string(record, "id"), record);
    return apply(catalog, changes, error);
}

bool catalog_remove(Catalog *catalog, const char *id, GError **error)
{
    HOLD(&catalog->writing);
    json_auto_t *changes = json_pack("{s:n}", id);
    return apply(catalog, changes, error);
}

void catalog_prune(Catalog *catalog)
{
    HOLD(&catalog->writing);
    json_auto_t *changes = json_object();
    const char *id;
    json_t *record;
    json_object_foreach (catalog->records, id, record) {
        g_autoptr(Layer) layer = NULL;
        if (!lease(catalog, record, &layer))
            json_object_set_new(changes, id, json_null());
    }
    if (json_object_size(changes) && !apply(catalog, changes, NULL))
        remember(catalog, changes);
}

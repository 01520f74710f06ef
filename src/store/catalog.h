/* Records that name a stack of layers: the snapshots, or the images. Safe between threads.
 *
 * A record has the id of its topmost layer under "layer", and may have a "name" that no other has.
 * It holds no lease: gc reads the catalogs. A record that has been put is never changed. */
#pragma once

#include "store/layers.h"

/* Under this key a snapshot has the id of a second layer, which it can do without. */
#define CATALOG_MEMORY "memory_layer"

typedef struct Catalog Catalog;

Catalog *catalog_open(Database *database, Table table, Layers *layers, GError **error);
void catalog_close(Catalog *catalog);

/* A new reference to the record with this id or name, or NULL. `*layer` gets a lease. */
json_t *catalog_find(Catalog *catalog, const char *name, Layer **layer);

/* An array of what `describe` makes of each record, the oldest first. It must not block. */
json_t *catalog_describe(Catalog *catalog, json_t *(*describe)(const json_t *record));

/* The record has its id under "id". If another has its name, that is a conflict; or with `replace`
 * the other loses the name, and is marked "replaced". */
bool catalog_put(Catalog *catalog, json_t *record, bool replace, GError **error);

bool catalog_remove(Catalog *catalog, const char *id, GError **error);

/* Removes the records whose layers have gone. What a full disk keeps in the database is removed by
 * the next hutchd. */
void catalog_prune(Catalog *catalog);

/* A home's one SQLite database: for each kind of thing, JSON records by id. hutchd reads them when
 * it starts, and from then on only writes. Safe between threads. */
#pragma once

#include "base/json.h"

typedef struct Database Database;

typedef enum {
    TABLE_SANDBOXES,
    TABLE_LAYERS,
    TABLE_SNAPSHOTS,
    TABLE_IMAGES,
    TABLE_WORKSPACES,
    TABLE_TOKENS,
    TABLE_RUNNERS,
    TABLE_USERS,
} Table;

typedef enum {
    SURVIVES_CRASH, /* of hutchd; costs no fsync */
    SURVIVES_POWER_LOSS,
} Durability;

/* Refuses one that a later Hutch has changed. */
Database *database_open(const char *home, GError **error);
void database_close(Database *database);

/* An object from ids to records, the oldest first. */
json_t *database_load(Database *database, Table table, GError **error);

/* Makes all the changes or none: an object from ids to records, with null for one to delete. */
bool database_change(Database *database, Table table, json_t *changes, Durability durability,
                     GError **error);

/* One change. Takes over `record`, which is NULL to delete. */
bool database_put(Database *database, Table table, const char *id, json_t *record,
                  Durability durability, GError **error);

#include "store/store.h"

#include <sys/statvfs.h>

enum {
    FULL_BELOW = 1 << 20
};

Store *store_open(const char *home, Launcher *launcher, GError **error)
{
    Store *store = g_new(Store, 1);
    *store = (Store){g_strdup(home), launcher};
    if ((store->database = database_open(home, error)) &&
        (store->layers = layers_open(store->database, launcher, error)) &&
        (store->snapshots = catalog_open(store->database, TABLE_SNAPSHOTS, store->layers, error)) &&
        (store->images = catalog_open(store->database, TABLE_IMAGES, store->layers, error)))
        return store;
    store_close(store);
    return NULL;
}

void store_close(Store *store)
{
    if (!store)
        return;
    catalog_close(store->images);
    catalog_close(store->snapshots);
    layers_close(store->layers);
    database_close(store->database);
    g_free(store->home);
    g_free(store);
}

bool store_is_full(const Store *store)
{
    struct statvfs disk;
    return statvfs(store->home, &disk) == 0 &&
           (disk.f_bavail * disk.f_frsize < FULL_BELOW || (disk.f_files && !disk.f_favail));
}

/* What a home keeps. */
#pragma once

#include "store/catalog.h"

/* How the key of a cached layer starts. An image's layers are kept only for an image's sake. */
#define KEY_OF_STEP "step:"
#define KEY_OF_IMAGE_LAYER "image:"

typedef struct {
    char *home;
    Launcher *launcher;
    Database *database;
    Layers *layers;
    Catalog *snapshots;
    Catalog *images;
    GMutex collecting;
    bool is_collectable; /* under `collecting`; see gc_allow() */
} Store;

Store *store_open(const char *home, Launcher *launcher, GError **error);
void store_close(Store *store);

/* Whether a guest's next write to the home's filesystem is likely to fail. */
bool store_is_full(const Store *store);

/* What the files of the native provider share. */
#pragma once

#include "provider/native/host.h"
#include "provider/native/native.h"
#include "provider/native/trash.h"
#include "provider/native/uplink.h"

#define MACHINES_FOLDER "sandboxes"
#define DISKS_FOLDER "disks"

typedef struct Gpus Gpus;
typedef struct Spares Spares;

typedef struct {
    Provider provider;
    Store *store;
    const GArray *hierarchies;
    int folder; /* MACHINES_FOLDER */
    Host host;
    char *runtime_layer, *skeleton_layer;
    Uplink *uplink;
    Trash *trash;
    Spares *spares;
    Gpus *gpus;
    int disks; /* DISKS_FOLDER */
} Native;

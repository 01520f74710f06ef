/* What a plugin's folder says of it, and how it is run. */
#pragma once

#include "base/json.h"

typedef struct {
    char *folder;
    json_t *metadata; /* the scalars of metadata.yaml */
    char **argv, **env;
    int64_t timeout; /* milliseconds, for a call that has no limit of its own */
} Manifest;

void manifest_clear(Manifest *manifest);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Manifest, manifest_clear)

char *plugin_folder(const char *home, const char *name);

/* Whether the folder has a metadata.yaml or a main.py. */
bool manifest_exists(const char *home, const char *name);

/* `argv` stays NULL for a plugin that has skills and no program. */
bool manifest_load(Manifest *manifest, const char *home, const char *name, GError **error);

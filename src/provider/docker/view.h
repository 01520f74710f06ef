/* Where hutchd runs in one of the engine's containers, the two know a folder by different paths. */
#pragma once

#include "provider/docker/engine.h"

/* The engine's list of the mounts of hutchd's container; JSON's null if it is in none. */
json_t *view_load(Engine engine, GError **error);

/* The engine's path for a canonical one of hutchd's. */
char *view_outside(const json_t *view, const char *path, GError **error);

/* hutchd's path for one of the engine's. One that no mount has as its source stays as it is. */
char *view_inside(const json_t *view, const char *path);

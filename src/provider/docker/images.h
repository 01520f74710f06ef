/* The engine's own images. */
#pragma once

#include "provider/docker/engine.h"

/* The engine's description of an image, which it pulls first if it has none of that name. */
json_t *docker_image_get(Engine engine, const char *name, GError **error);

/* The name that the engine knows `text` by. It refuses what is not in a registry's form. */
char *docker_image_name(const char *text, GError **error);

/* An image's configuration, as far as a sandbox has use for it. */
#pragma once

#include "base/json.h"
#include "image/image.h"

/* Fills all of a zeroed `config` but its digest. What it stored stays there after a failure. */
bool configuration_read(json_t *document, size_t layer_count, ImageConfig *config, GError **error);

/* The same for `env`, `user` and `workdir` alone, from the section that has them. */
bool configuration_read_runtime(json_t *section, ImageConfig *config, GError **error);

void configuration_clear(ImageConfig *config);

/* Writes the parts of a tar archive that is both an OCI layout and what `docker load` reads. It is
 * packaging_head(), then each layer's header and plain tar, then packaging_end(). It holds no time,
 * so equal images give equal archives. */
#pragma once

#include "image/blob.h"

/* All but the layers, of which the lowest comes first. Takes over `runtime`, the configuration's
 * "config" section. */
GBytes *packaging_head(const Descriptor *layers, size_t count, json_t *runtime);

GBytes *packaging_layer_header(const Descriptor *layer);
GBytes *packaging_end(void);

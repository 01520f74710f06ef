/* A blueprint as an OCI archive, read as a stream. It takes no room on disk: each layer is packed
 * twice, once for the digest that must stand before it and once to be sent. */
#pragma once

#include "sandbox/blueprint.h"
#include "store/store.h"

typedef struct Export Export;

/* Takes over `blueprint`. A layer that no image can hold is refused here, before the first byte.
 * `wait` serves the reads too. */
Export *export_open(Store *store, Blueprint *blueprint, Wait wait, GError **error);
void export_free(Export *export);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Export, export_free)

/* As read(2). */
ssize_t export_read(Export *export, void *data, size_t size, GError **error);

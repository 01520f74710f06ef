/* An image's archive as a new snapshot. All of it is untrusted, and is unpacked as a pull's is. */
#pragma once

#include "image/blob.h"
#include "prepare/prepare.h"

typedef struct {
    char *name; /* or NULL */
    bool replace;
    bool host_programs; /* it may stand on the host's programs, and configure plugins */
} ImportOptions;

/* Takes over `archive`, and gives the snapshot as the API shows it. Layers that the home already
 * has from an import or a pull are not read. */
json_t *import_snapshot(Job *job, Blob *archive, const ImportOptions *options, GError **error);

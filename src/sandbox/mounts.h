/* The host folders and files that a caller mounts in a sandbox. */
#pragma once

#include "provider/provider.h"

/* An empty list of Mount. */
GArray *mounts_new(void);

/* A GArray * of Mount. */
FieldReader read_mounts;

/* `mounts` may be NULL, here and below. */
json_t *mounts_to_json(const GArray *mounts);

/* Makes the paths canonical, refuses what must not be mounted, and puts the outer mounts first. */
bool mounts_resolve(GArray *mounts, const char *home, GError **error);

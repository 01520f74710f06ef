/* Which of the host's user and group ids a home's sandboxes have. Layers are stored in them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    ID_RANGE_COUNT = 65535
};

typedef struct {
    uint32_t root;  /* the guest's 0: the user's own id, or under root a subordinate one */
    uint32_t first; /* the guest's 1, and so on */
} IdMap;

typedef struct {
    IdMap uid, gid;
    uint32_t count; /* beside root: ID_RANGE_COUNT, or 0 where the user has no subordinate ids */
} IdRange;

/* Reads the range that `home` has recorded, or chooses and records one. */
bool id_range_load(const char *home, IdRange *range, GError **error);

char *id_range_format(const IdRange *range);
bool id_range_parse(const char *text, IdRange *range);

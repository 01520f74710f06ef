/* A template's [policy]: what its sandboxes may do that others may not. */
#pragma once

#include "base/fields.h"

typedef struct {
    bool containers;
} Policy;

/* For read_struct(). */
extern const Field policy_fields[];

json_t *policy_to_json(Policy policy);

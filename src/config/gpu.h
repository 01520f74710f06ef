/* A wish for a GPU, as requests, templates and settings write it. */
#pragma once

#include "base/fields.h"

typedef enum {
    GPU_UNSET,
    GPU_NONE,
    GPU_WANTED,
} GpuNeed;

enum {
    GPU_CHOICE_MAX = 96
};

typedef struct {
    GpuNeed need;
    bool shared;                     /* it does not mind others that do not mind it */
    char choice[GPU_CHOICE_MAX + 1]; /* a model, an index or a UUID; empty for any */
} GpuWish;

/* From true, false, a choice, or a table of `model` and `shared`. */
FieldReader read_gpu;

/* NULL where none is wanted. */
json_t *gpu_wish_to_json(const GpuWish *wish);

/* What a sandbox may use. Settings, templates and requests each give some of it. */
#pragma once

#include "config/gpu.h"
#include "net/policy.h"

/* Zero stands for what is not set. */
typedef struct {
    double cpu;
    uint64_t memory;
    int64_t pids;
    NetworkPolicy network;
    GpuWish gpu;
    uint64_t disk;
} Resources;

/* Takes what is set in `given`, and leaves the rest. */
void resources_apply(Resources *own, const Resources *given);

#define CPU_RANGE .min = 0.01, .max = 4096
#define MEMORY_RANGE .min = 16 << 20
#define DISK_RANGE .min = 16 << 20, .max = 8ULL << 40
#define PIDS_RANGE .min = 8, .max = 1 << 22

typedef enum {
    LIMITS_UNSET,
    LIMITS_STRICT,
    LIMITS_BEST_EFFORT,
} LimitPolicy;

FieldReader read_limit_policy;

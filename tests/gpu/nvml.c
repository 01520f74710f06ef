/* A stand-in for NVIDIA's management library. As on real hosts, minors are not in index order. */

#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef struct {
    const char *name, *uuid;
    unsigned minor, mig;
} Gpu;

static const Gpu gpus[] = {
    {"NVIDIA A100-SXM4-80GB", "GPU-aaaa", 2},
    {"NVIDIA A10", "GPU-bbbb", 0},
    {"NVIDIA H100 80GB HBM3", "GPU-cccc", 1, .mig = 1},
    {"NVIDIA GeForce RTX 4090", "GPU-dddd", 3},
};

int nvmlInit_v2(void)
{
    return getenv("NVML_IS_BROKEN") ? 18 : 0;
}

int nvmlShutdown(void)
{
    return 0;
}

const char *nvmlErrorString(int status)
{
    return status == 18 ? "Driver/library version mismatch" : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    return snprintf(text, size, "555.1") < 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = sizeof gpus / sizeof *gpus;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Gpu **gpu)
{
    *gpu = &gpus[index];
    return 0;
}

int nvmlDeviceGetName(const Gpu *gpu, char *text, unsigned size)
{
    return snprintf(text, size, "%s", gpu->name) < 0;
}

int nvmlDeviceGetUUID(const Gpu *gpu, char *text, unsigned size)
{
    return snprintf(text, size, "%s", gpu->uuid) < 0;
}

int nvmlDeviceGetMinorNumber(const Gpu *gpu, unsigned *number)
{
    *number = gpu->minor;
    return 0;
}

int nvmlDeviceGetComputeMode(const Gpu *gpu, int *mode)
{
    *mode = 0;
    return !gpu;
}

int nvmlDeviceGetMigMode(const Gpu *gpu, unsigned *current, unsigned *pending)
{
    *current = *pending = gpu->mig;
    return 0;
}

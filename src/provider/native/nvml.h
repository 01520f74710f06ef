/* What NVIDIA's management library says of this host. */
#pragma once

#include "base/error.h"

typedef struct {
    unsigned index;
    char name[96], uuid[96];
    char device[32];      /* its file in /dev */
    const char *obstacle; /* why no sandbox can use it, or NULL */
} Gpu;

typedef struct {
    GArray *gpus;     /* of Gpu */
    char version[80]; /* the driver's */
    char *library;    /* the path by which NVML itself was found */
} Nvml;

/* Fails with the cause where there is no driver. It can take seconds. */
bool nvml_survey(Nvml *nvml, GError **error);

void nvml_clear(Nvml *nvml);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Nvml, nvml_clear)

/* The host's NVIDIA libraries and programs, which must match its kernel module, and so cannot come
 * from a template. */
#pragma once

#include "provider/native/nvml.h"

typedef struct {
    char **files; /* two strings each: the host's file, and its place in GUEST_DRIVER_FOLDER */
    char **links; /* two strings each: a link in the sandbox, and the place that it leads to */
} Driver;

Driver driver_find(const Nvml *nvml);
void driver_clear(Driver *driver);

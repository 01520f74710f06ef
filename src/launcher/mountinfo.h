/* What is mounted for a process, as the kernel lists it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    char *place;
    char *device;
    char *terms;    /* what it shows, and all its options */
    bool from_host; /* the caller has its filesystem mounted too */
} Mounted;

/* Of Mounted, sorted by place. */
GPtrArray *mountinfo_read(pid_t pid, GError **error);

/* Fails with the first mount in which `found` differs from `wanted`. */
bool mountinfo_compare(const GPtrArray *wanted, const GPtrArray *found, GError **error);

/* Where bulk bytes come from and go to, so that one piece of code serves files and sockets. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    /* Takes all the bytes, or fails with errno set. */
    bool (*write)(void *context, const void *data, size_t size);
    void *context;
} Sink;

typedef struct {
    /* As read(2) on a blocking descriptor: 0 is the end. */
    ssize_t (*read)(void *context, void *data, size_t size);
    void *context;
} Source;

/* Reads `size` bytes, and fewer only at the end; or returns -1. */
ssize_t source_fill(Source source, void *data, size_t size);

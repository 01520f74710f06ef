/* Turns entries into ustar blocks, with a pax header for what does not fit, in large writes. */
#pragma once

#include "tar/entry.h"

typedef struct {
    Sink sink;
    Buffer pending;
} TarWriter;

/* `entry->size` bytes of data must follow. */
bool tar_write_header(TarWriter *writer, const TarEntry *entry);

/* Writes `size` bytes, which are zeroes if `data` is NULL, and pads them to a block. */
bool tar_write_bytes(TarWriter *writer, const void *data, size_t size);

/* The same from a file. If that has shrunk, zeroes make up the rest. */
bool tar_write_file(TarWriter *writer, int fd, uint64_t size);

/* The header and the data of an entry with extents, in GNU's version 1.0. Changes the entry. */
bool tar_write_sparse(TarWriter *writer, TarEntry *entry, int fd);

bool tar_write_flush(TarWriter *writer);

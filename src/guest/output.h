/* What a command wrote, as the frames that its clients get. Positions count from its start, and
 * stay valid when old frames are dropped. */
#pragma once

#include <sys/types.h>

#include "wire/protocol.h"

typedef struct {
    Buffer frames;
    uint64_t start;
} Output;

uint64_t output_end(const Output *output);

/* Adds one read() of `fd` as a frame, and returns as that does. */
ssize_t output_read(Output *output, int fd, MessageType type);

/* The bytes from `position` on. */
Reader output_from(const Output *output, uint64_t position);

/* Drops frames that end by `position`, leaving at least the last `keep` bytes. */
void output_trim(Output *output, uint64_t position, size_t keep);

/* Reads entries from an untrusted v7, ustar, pax or GNU archive, in bounded memory. */
#pragma once

#include "tar/entry.h"

typedef struct {
    Source source;
    bool end_optional; /* whether the archive may stop after any entry's data */
    TarFailure *failure;

    /* Its type is one of TYPE_FILE to TYPE_FIFO. */
    TarEntry entry;

    /* The reader's own. */
    Buffer input;
    size_t taken;    /* from `input` */
    uint64_t offset; /* in the archive */
    uint64_t data_end;
    Buffer global_records;
} TarReader;

void tar_reader_clear(TarReader *reader);

/* Skips what is left of the entry. 1 if another was read, -1 on failure, and 0 at the archive's
 * end, once the source has been read to its own. */
int tar_read_entry(TarReader *reader);

/* Writes the data of a TYPE_FILE entry to the empty file `fd`, with its holes. */
bool tar_read_data(TarReader *reader, int fd);

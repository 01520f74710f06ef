/* The records of pax headers, which override or add to what an entry's own header says. */
#pragma once

#include "tar/entry.h"

/* Applies each record that Hutch knows to `entry`. */
bool pax_apply(const Buffer *records, TarEntry *entry, TarFailure *failure);

/* Copies `length` bytes into `name`, which holds PATH_MAX. Refuses more, and a NUL among them. */
bool pax_set_name(char *name, const char *text, size_t length, TarFailure *failure);

/* Reads `length` decimal digits, of which there must be at least one. */
bool pax_parse_decimal(const char *text, size_t length, int64_t *value);

/* What a layer keeps of a file beyond ustar's fields. Equal files give equal entries. */
#pragma once

#include "tar/entry.h"

/* Sets the entry's xattrs to those of `fd` that an image may hold, sorted by name. */
bool extras_read_xattrs(TarEntry *entry, int fd);

/* If the regular file `fd` of `entry->size` bytes has holes, makes the entry a sparse one. */
bool extras_find_holes(TarEntry *entry, int fd);

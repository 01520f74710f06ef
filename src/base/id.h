/* Names for sandboxes, layers and snapshots. */
#pragma once

#include "base/error.h"

enum {
    NAME_LENGTH_MAX = 128
};

/* 16 random hexadecimal digits. */
char *id_new(void);

/* SHA-256, in hex, of the strings up to a NULL. Where one ends is part of what is hashed. */
G_GNUC_NULL_TERMINATED char *digest_of(const char *first, ...);

/* Whether a user may give this name: it must survive a URL, a terminal and `hutch cp NAME:PATH`. */
bool name_check(const char *name, GError **error);

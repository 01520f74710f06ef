/* The rows of docs/limits.md that are tested without a daemon. */
#pragma once

#include "puppets.h"

/* Tries something of that size or count, in an empty working directory. Returns whether all of it
 * was taken. */
typedef bool Attempt(size_t amount, GError **error);

typedef struct {
    const char *row; /* NULL ends a table */
    Attempt *attempt;
    size_t limit;
    const char *words; /* of the refusal of one more; NULL where that is cut or dropped instead */
    bool is_long;
    size_t least; /* where there is a lower limit too */
} Limit;

extern const Limit peer_limits[], runner_limits[];

/* `piece` may have a %zu, for its number. */
char *repeated(const char *before, const char *piece, size_t count, const char *after);

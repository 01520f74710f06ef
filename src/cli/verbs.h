/* The verbs of a command such as `hutch desktop ID click X Y`. */
#pragma once

#include "cli/options.h"

typedef struct {
    const char *name;
    const char *operands;
    size_t least, most;
} Verb;

/* A table whose rows each start with a Verb, and go on as their command needs. */
typedef struct {
    const char *before; /* the usage up to the verb, such as "desktop ID" */
    const void *rows;
    size_t count, row_size;
} Verbs;

#define VERBS(before, rows)                                                                        \
    {                                                                                              \
        before, rows, G_N_ELEMENTS(rows), sizeof *(rows)                                           \
    }

const Verb *verb_at(const Verbs *verbs, size_t index);

/* The row of the verb that was given, if as many operands follow it as it takes. */
const void *verb_find(const Verbs *verbs, const Invocation *invocation, GError **error);

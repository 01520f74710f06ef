/* What may stand for a word of a usage, such as ID or on|off. Nothing here starts hutchd. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *typed; /* how each one must start */
    const char *kept;  /* what is put before each, such as "--from=" */
    GString *lines;    /* "WORD\tDESCRIPTION\n" */
    bool files;        /* the host's file names will do too */
} Candidates;

/* Leaves out a word that is NULL or has control characters. `description` may be NULL. */
void candidates_add(Candidates *candidates, const char *word, const char *description);

/* `owner` is the name of the command or option in whose usage `placeholder` stands. */
void candidates_add_values(Candidates *candidates, const char *owner, const char *placeholder);

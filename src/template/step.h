/* One [setup]: a script, and the files that it may read. */
#pragma once

#include "base/fields.h"
#include "wire/stream.h"

typedef struct {
    char *folder; /* absolute; what the next two are relative to */
    char *script;
    char **inputs;    /* files and folders inside `folder` */
    char *user;       /* NULL for root */
    char **env;       /* the [env] of its template and of that one's ancestors */
    GPtrArray *named; /* the template's Inputs that its file declares, or NULL */
} Step;

void step_free(Step *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Step, step_free)

/* A Step * from a request's {"script": ABSOLUTE PATH, "inputs": [...], "user": ...}, checked as a
 * template's is. Its folder is the script's. */
FieldReader read_step;

/* Remembers each file's digest for as long as stat() shows no change. Safe between threads. */
typedef struct DigestCache DigestCache;

DigestCache *digest_cache_new(void);
void digest_cache_free(DigestCache *cache);

/* SHA-256, in hex, of all that the step's result depends on: its user and env, and the names,
 * bytes and executable bits that step_pack() sends. Times and the folder's place are not in it. */
char *step_digest(const Step *step, DigestCache *cache, GError **error);

/* Writes the script and inputs as a tar archive, under their names in `folder`. The script is
 * executable, and has lost any BOM and CRLF line ends. */
bool step_pack(const Step *step, Sink sink, GError **error);

/* Reads a [setup] table into a Step whose `folder` is set, with no links in it, and checks that the
 * script and the inputs are there. */
bool step_read_table(Step *step, json_t *table, GError **error);

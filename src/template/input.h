/* An [inputs.NAME]: a file that setup needs, and that does not come with the template. */
#pragma once

#include "base/fields.h"
#include "image/digest.h"

#define INPUT_SIZE_MAX ((uint64_t)16 << 30)

typedef struct {
    char *name;
    char *url;         /* or NULL; only with a pin */
    Digest pin;        /* or none */
    uint64_t max_size; /* of a download */
    char *help;        /* or NULL */

    /* What one request has settled on. */
    Digest digest;
    char *path; /* of the file that the caller named, or NULL */
} Input;

/* An empty list, which owns its Inputs. */
GPtrArray *input_list_new(void);
Input *input_list_find(const GPtrArray *inputs, const char *name);

/* Lays a file's [inputs] over such a list, key by key. */
FieldReader read_inputs;

/* Takes a SHA-256 as tools print it: in either case, with or without "sha256:". */
bool checksum_parse(const char *text, Digest *digest, GError **error);

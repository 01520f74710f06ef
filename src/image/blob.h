/* One file of an image, wherever its bytes lie: in a folder, an archive, a download or memory. */
#pragma once

#include "base/json.h"
#include "image/digest.h"
#include "wire/stream.h"
#include "wire/wait.h"

enum {
    DOCUMENT_MAX = 8 << 20 /* an index, a manifest or a configuration */
};

#define SIZE_UNKNOWN UINT64_MAX

typedef enum {
    BLOB_MANIFEST, /* or an index */
    BLOB_CONFIG,
    BLOB_LAYER,
} BlobKind;

/* What a blob must be. Only a `docker save` archive names blobs by path, and may give no digest. */
typedef struct {
    BlobKind kind;
    Digest digest;
    uint64_t size;    /* or SIZE_UNKNOWN */
    const char *path; /* or NULL; borrowed from the document that names it */
} Descriptor;

typedef struct {
    int fd; /* owned */
    uint64_t offset;
    uint64_t size;
} Blob;

#define auto_blob __attribute__((cleanup(blob_close))) Blob
#define BLOB_CLOSED ((Blob){.fd = -1})

void blob_close(Blob *blob);

/* Where an image's blobs come from. `fetch` gives only what passed blob_verify(). */
typedef struct {
    bool (*fetch)(void *context, const Descriptor *wanted, Blob *blob, GError **error);
    void *context;
} BlobSource;

/* An empty blob that has no name: in the folder `scratch`, or in memory if that is NULL. */
bool blob_create(Blob *blob, const char *scratch, GError **error);

/* For a blob from blob_create(); it fits a Sink. */
bool blob_append(void *blob, const void *data, size_t size);

/* Writes all its bytes to `sink`. Fails with errno set. */
bool blob_copy(const Blob *blob, Sink sink, Wait wait);

/* Fails with ERROR_INVALID unless the blob has the size and digest that `expected` gives. */
bool blob_verify(const Blob *blob, const Descriptor *expected, Wait wait, GError **error);

/* Parses a JSON object or list of at most DOCUMENT_MAX bytes. */
json_t *blob_parse(const Blob *blob, GError **error);

/* Refuses JSON text with more values than a document may have, before they take any memory. */
bool document_check_values(const char *text, size_t size, GError **error);

/* One TOML file as JSON values, which can tell the line that an error is about. */
#pragma once

#include "base/json.h"

typedef struct {
    char *path; /* absolute, with every link resolved */
    char *folder;
    json_t *root;
    json_t *places; /* as toml_parse() describes them */
} Document;

/* A syntax error is ERROR_INVALID, as "FILE:LINE: ...". */
Document *document_load(const char *path, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* A reader's message starts with the keys that lead to the mistake, as in `services: web: unknown
 * key "cmd"`. Returns how many of them are in this document. */
unsigned document_depth_of(const Document *document, const char *message);

/* Puts "FILE:LINE: " in front of such a message, gives it its mistake_kind(), and returns false.
 * `error` is not NULL. */
bool document_blame(const Document *document, GError **error);

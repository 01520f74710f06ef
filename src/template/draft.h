/* The keys of a template file, and how each file's lie over those of its ancestors. */
#pragma once

#include "template/document.h"
#include "template/template.h"

/* A template while its files are read. */
typedef struct Draft Draft;

Draft *draft_new(void);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* Lays one file over the draft. Failures are a reader's, for document_blame(). */
bool draft_apply(Draft *draft, const Document *document, GError **error);

/* The same for the file's [resources] alone. The rest is checked and dropped. */
bool draft_apply_resources(Draft *draft, const Document *document, GError **error);

/* Checks what only the whole chain shows, and hands over the template, which has no name yet. */
Template *draft_finish(Draft *draft, GError **error);

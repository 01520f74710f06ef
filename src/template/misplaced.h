/* In TOML a key belongs to the last [header] above it. So a top-level key that is added at the end
 * of a file lands in a table, where [env] and the controls would take it without a word. */
#pragma once

#include "template/document.h"

/* Fails, as a reader does, on a top-level key that stands bare below a header. */
bool check_key_places(const Document *document, GError **error);

/* Which of the images in a layout or an archive is meant. */
#pragma once

#include "image/bundle.h"
#include "image/manifest.h"

/* The document that leads to the image which `wanted` names: by its name, its tag alone or its
 * digest. NULL means the only one. A failure lists the names that there are. */
json_t *catalog_choose(const Bundle *bundle, const char *wanted, DocumentForm *form,
                       GError **error);

/* Keys of Sandweave's templates that set nothing in Hutch. Each is accepted with a value that asks
 * for what Hutch does anyway, and refused, with the reason, with any other. */
#pragma once

#include "base/fields.h"

FieldReader read_base_snapshot;
FieldReader read_runtime_options;
FieldReader read_storage;
FieldReader read_unused_size;

/* A uint64_t, from a size or from a table with `guest`. */
FieldReader read_memory;

/* A char *, from a reference or from a table with `format` and `url`. */
FieldReader read_image_source;

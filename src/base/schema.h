/* The JSON Schema of what a table of Field accepts. */
#pragma once

#include "base/fields.h"

json_t *fields_schema(const Field *fields);

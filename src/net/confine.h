/* What hutch-net gives up before it reads a byte from a guest. Neither step can be undone. */
#pragma once

#include "base/error.h"

/* Raises the limit on descriptors, turns root into nobody, and drops every capability. */
bool confine_identity(GError **error);

/* Leaves the calls that carry packets. No file, program, process or Unix socket is in reach. */
bool confine_calls(GError **error);

/* A new plugin to start from. */
#pragma once

#include "base/error.h"

/* Writes plugins/NAME, which must not exist. */
bool skeleton_write(const char *home, const char *name, GError **error);

/* Keeps the files of call_scratch_path() from piling up. */
#pragma once

#include "tool/tool.h"

/* Writes one more of them, after removing all but the newest. What cannot be removed stays. */
bool scratch_keep(const Call *call, const char *path, const void *data, size_t size,
                  GError **error);

/* Whether `path` is one of them. It is whatever a command printed, and counts as text all the same.
 */
bool scratch_holds(const Call *call, const char *path);

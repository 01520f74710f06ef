/* Keeps the files of call_scratch_path() from piling up. */
#pragma once

#include "tool/tool.h"

/* Removes all but the newest, to make room for one more. What cannot be removed stays. */
void scratch_trim(const Call *call);

/* The marks by which an overlay's layer hides what lies below it. */
#pragma once

#include "tree/walk.h"

/* Whether the entry being visited is a whiteout, of either kind. */
bool is_whiteout(const Walk *walk);

bool is_opaque(int folder);

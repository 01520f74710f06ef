/* What every part of reading one image shares. */
#pragma once

#include "image/image.h"

typedef struct {
    ImageSettings settings;
    Wait wait;
    Progress progress;
} Pull;

/* Turns pixels into a file's bytes. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Shrinks `image` in place of itself. The pixels last until the next call. */
bool picture_shrink(Desktop *desktop, Image *image, int32_t width, int32_t height);

/* Fills `desktop->picture`. */
bool picture_encode(Desktop *desktop, const Image *image, Format format, int quality);

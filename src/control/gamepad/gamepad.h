/* The provider "gamepad": an Xbox 360 pad, which hutch-gamepad keeps and a preloaded library shows
 * to the sandbox's programs. See docs/gamepad.md. */
#pragma once

#include "control/control.h"

extern const ControlProvider gamepad_provider;

/* The keys of the control's table: the size of the eyes, their rate, and the game. */
#pragma once

#include "control/control.h"

/* As ControlProvider's `configure`. A game becomes the blueprint's service "game". */
bool vr_configure(json_t *config, Blueprint *blueprint, GError **error);

/* The provider "desktop": an X display, reached through hutch-desktop. See docs/desktop.md. */
#pragma once

#include "control/control.h"

extern const ControlProvider desktop_provider;

/* For a key that is accepted, and has no effect. */
FieldReader read_nothing;

/* The scale at which tools show the screen to a model, for the control with this `config`. */
double desktop_tool_scale(json_t *config);

/* The provider "vr": a headset and two controllers, reached through hutch-vr. See docs/vr.md. */
#pragma once

#include "control/control.h"

extern const ControlProvider vr_provider;

/* The scale at which tools show the eyes to a model, for the control with this `config`. */
double vr_tool_scale(json_t *config);

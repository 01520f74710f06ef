/* The pad's inputs as callers name and scale them. */
#pragma once

#include "base/fields.h"
#include "control/gamepad/protocol.h"

/* Each adds to a Gesture, and refuses an input that it already has with another value. */
FieldReader read_pad_buttons; /* from a list of names, or one name */
FieldReader read_pad_axes;    /* from {NAME: NUMBER} */
FieldReader read_pad_names;   /* from a list of the names of either, as GAMEPAD_RELEASE takes it */

/* {"buttons": [NAME], "axes": {NAME: NUMBER}, "readers": COUNT} */
json_t *pad_report_to_json(const PadReport *report);

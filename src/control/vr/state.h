/* The headset and the controllers as JSON: {"head": {...}, "left": {...}, "right": {...}}. */
#pragma once

#include "base/fields.h"
#include "control/vr/protocol.h"

/* What an action changes. With a NULL `action`, nothing. Failures are ERROR_INVALID. */
bool update_from_action(json_t *action, Update *update, GError **error);

/* The JSON Schemas of an action's parts. */
json_t *head_schema(void);
json_t *hand_schema(void);

/* All of it, as an action that would bring it back. */
json_t *rig_to_json(const Rig *rig);

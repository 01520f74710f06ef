/* A folder with a picture of the screen after each action, and a line for each in actions.jsonl. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Makes the folder, whose first line has the screen as it is and no action. An empty `path` ends
 * the recording. */
bool recording_set(Desktop *desktop, const char *path);

/* Adds the screen as it was last captured. `action` is JSON. A failure ends the recording. */
bool recording_add(Desktop *desktop, const char *action, uint32_t space, int64_t time);

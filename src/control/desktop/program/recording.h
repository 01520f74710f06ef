/* A folder with a picture of the screen after each action, and a line for each in actions.jsonl. */
#pragma once

#include "control/desktop/program/desktop.h"

/* Makes the folder, whose first line has the screen as it is and no action. */
bool recording_start(Desktop *desktop, const char *path);
void recording_stop(Desktop *desktop);

/* Adds the screen as it was last captured. `action` is JSON. A failure ends the recording. */
bool recording_add(Desktop *desktop, const char *action, uint32_t space, int64_t time);

/* What the tools of controls share, and the methods of controls from installed packages, as tools
 * named CONTROL_METHOD. */
#pragma once

#include "control/control.h"
#include "tool/tool.h"

/* Calls a control of the session's sandbox. Takes over `arguments`. */
bool call_control(Call *call, const char *control, const char *method, json_t *arguments,
                  ControlResult *result, GError **error);

/* Shows a result's bytes if they are a picture that a model takes, or else saves them in a file. */
bool call_add_media(Call *call, const ControlResult *result, GError **error);

/* Adds those of the session's sandbox to an array of Tool, unless their names are taken there. With
 * a name that is `wanted`, only the control that may have it is asked. */
void control_tools_add(GArray *tools, const Session *session, const char *wanted, Wait wait);

/* For a tool that has a `control`. Its provider checks the arguments. */
bool control_tool_run(const Tool *tool, Call *call, json_t *arguments, GError **error);

/* The methods of controls from installed packages, as tools named CONTROL_METHOD. */
#pragma once

#include "tool/tool.h"

/* Adds those of the session's sandbox to an array of Tool, unless their names are taken there. With
 * a name that is `wanted`, only the control that may have it is asked. */
void control_tools_add(GArray *tools, const Session *session, const char *wanted, Wait wait);

/* For a tool that has a `control`. Its provider checks the arguments. */
bool control_tool_run(const Tool *tool, Call *call, json_t *arguments, GError **error);

/* Tools that a provider's plugin serves. */
#pragma once

#include "tool/tool.h"

/* From an element of a Profile's `tools`, which it borrows from. */
Tool provided_tool(json_t *declaration);

/* Holds the arguments to the top level of the tool's schema: what is required, and the types. */
bool provided_check(const Tool *tool, json_t *arguments, GError **error);

bool provided_run(const Tool *tool, Call *call, json_t *arguments, GError **error);

/* The python tool, for a sandbox that has no streams for a kernel. */
bool provided_python(Call *call, const char *code, int64_t timeout, GError **error);

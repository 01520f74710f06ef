/* The tools, as every front door offers and calls them. */
#pragma once

#include "tool/tool.h"

extern const Tool shell_tool;
extern const Tool process_tool;
extern const Tool python_tool;
extern const Tool read_file_tool;
extern const Tool write_file_tool;
extern const Tool edit_file_tool;
extern const Tool grep_tool;
extern const Tool upload_file_tool;
extern const Tool download_file_tool;
extern const Tool screenshot_tool, mouse_tool, keyboard_tool;
extern const Tool gamepad_tool;
extern const Tool vr_observe_tool, vr_step_tool;
extern const Tool browser_navigate_tool, browser_read_tool, browser_act_tool, browser_tabs_tool,
    browser_evaluate_tool, browser_screenshot_tool;

typedef enum {
    FORMAT_MCP,
    FORMAT_OPENAI,
    FORMAT_ANTHROPIC,
} ToolFormat;

extern const char *const tool_format_names[];

/* Of the built-in ones. */
char **tools_names(void);

/* An array of those that the caller may call, always in the same order. Starts nothing. */
json_t *tools_list(Sessions *sessions, const Caller *caller, ToolFormat format, GError **error);

/* {"content": [...], "data": {...}, "is_error": ...}, also where the arguments are wrong or the
 * sandbox fails; then `data` has the "error". The call itself fails only where the caller is
 * refused, as for a tool that is not offered, or has hung up. Each is audited. */
json_t *tools_call(Sessions *sessions, const Caller *caller, const char *name, json_t *arguments,
                   Wait wait, GError **error);

/* The same, with the same checks, for a tool that only one front door has. */
json_t *tools_call_own(Sessions *sessions, const Caller *caller, const Tool *tool,
                       json_t *arguments, Wait wait, GError **error);

/* Stops a model's dangerous slips on the host. It reads words and expands nothing, so it is no
 * security boundary. docs/tools-commands.md has the form of a rule. */
#pragma once

#include "session/session.h"

/* ERROR_FORBIDDEN if the shell code has a command that a rule matches. NULL for the usual rules. */
bool guard_check(char *const *rules, const char *code, GError **error);

/* The same by the session's settings, if it works on the host. */
bool guard_session(const Session *session, const char *code, GError **error);

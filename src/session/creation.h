/* A session's sandbox that is made on request, before any tool needs it. */
#pragma once

#include "session/session.h"

typedef struct {
    char *template; /* a built-in that is prepared; or NULL for what a tool call would get */
    char *name;     /* or NULL */
} Creation;

/* For a caller who may run code, and whose session has no sandbox yet. The route, the budgets and
 * the limits are those of any session. */
Sandbox *session_create(Sessions *sessions, const Caller *caller, const Creation *creation,
                        Wait wait, GError **error);

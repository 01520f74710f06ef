/* The folders in which sessions work on the host. Safe between threads. */
#pragma once

#include "session/session.h"

Workspaces *workspaces_open(Store *store, GError **error);
void workspaces_close(Workspaces *workspaces);

/* The absolute path of the session's own, which exists. The first session to come to a name keeps
 * it for good; another whose id or user differs gets a suffix. */
char *workspace_claim(Workspaces *workspaces, const Principal *principal, const char *session,
                      GError **error);

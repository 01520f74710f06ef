/* Chooses where a session's tools act. Nothing here falls back to another provider. */
#pragma once

#include "session/session.h"

/* Sets its `provider` and its `runner`. */
bool route_session(Session *session, GError **error);

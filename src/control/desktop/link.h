/* hutchd's side of protocol.h. Each call has a connection of its own, and trusts no answer. */
#pragma once

#include "control/desktop/script.h"
#include "sandbox/conversation.h"

/* Sets `*picture`, unless the format is FORMAT_NONE. */
bool link_act(Sandbox *sandbox, const Act *act, const Script *script, Report *report,
              GBytes **picture, Wait wait, GError **error);

/* A request that is answered with OK. */
bool link_tell(Sandbox *sandbox, DesktopMessage type, const void *payload, size_t size, Wait wait,
               GError **error);

/* A string, and an array of windows as the API shows them. */
json_t *link_clipboard(Sandbox *sandbox, Wait wait, GError **error);
json_t *link_windows(Sandbox *sandbox, Wait wait, GError **error);

/* hutchd's side of protocol.h. */
#pragma once

#include "control/desktop/pictures.h"
#include "control/desktop/script.h"

extern const Peer desktop_peer;

/* Sets `*picture`, unless the format is FORMAT_NONE. */
bool link_act(Sandbox *sandbox, const Act *act, const Script *script, Report *report,
              GBytes **picture, Wait wait, GError **error);

/* A string, and an array of windows as the API shows them. */
json_t *link_clipboard(Sandbox *sandbox, Wait wait, GError **error);
json_t *link_windows(Sandbox *sandbox, Wait wait, GError **error);

/* The pictures and recordings of a peer that shows an X display: hutch-desktop or hutch-vr. */
#pragma once

#include "control/control.h"
#include "control/desktop/protocol.h"
#include "control/peer.h"

/* By Format. The names end with NULL. */
extern const char *const format_names[];
extern const char *const format_media_types[FORMAT_NONE + 1];

/* The bytes that follow a report. */
bool peer_receive_picture(const Peer *peer, Conversation *link, const Report *report, Format format,
                          GBytes **picture, GError **error);

/* The methods of these names. */
bool peer_start_recording(const Peer *peer, const ControlCall *call, GError **error);
bool peer_stop_recording(const Peer *peer, const ControlCall *call, GError **error);

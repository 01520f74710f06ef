/* hutch-vr's side of protocol.h. */
#pragma once

#include "control/desktop/program/server.h"

/* `desktop` is that of a Headset. */
RequestHandler serve_request;

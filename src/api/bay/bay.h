/* The API of Shipyard Neo's server, Bay, as far as AstrBot calls it. See docs/astrbot.md. */
#pragma once

#include "http/server.h"
#include "session/session.h"

/* Its handlers take the server's context to be an Api. */
extern const ForeignApi bay_api;

/* The sandboxes that are still being made, each on a thread. Safe between threads. */
typedef struct BayStarts BayStarts;

BayStarts *bay_starts_new(Sessions *sessions);

/* Waits for them. The end of the preparer's lifetime cancels them. */
void bay_starts_free(BayStarts *starts);

/* hutchd's side of hutch-net: starts it for the first sandbox that needs it, and if it dies starts
 * another and hands that every tap again. Safe between threads. */
#pragma once

#include "base/watcher.h"
#include "engine/launcher.h"
#include "net/policy.h"

typedef struct Uplink Uplink;

Uplink *uplink_new(Launcher *launcher, Watcher *watcher, char *const *proxies);
void uplink_free(Uplink *uplink);

/* `pidfd` is the sandbox's, and stays open until uplink_detach(). With a `tap` of -1, the sandbox's
 * tap is opened anew. */
bool uplink_attach(Uplink *uplink, const char *id, const NetworkPolicy *policy, int pidfd, int tap,
                   GError **error);

/* Returns whether it was attached. */
bool uplink_detach(Uplink *uplink, const char *id);

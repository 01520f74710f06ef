/* The API over TCP, which is off until it is given an address. Safe between threads. */
#pragma once

#include "access/logins.h"
#include "config/settings.h"
#include "http/server.h"

typedef struct Listener Listener;

/* `served` gives the routes, their context and the audit log. */
Listener *listener_new(ServerOptions served, Settings *settings, Tokens *tokens);
void listener_free(Listener *listener);

/* Listens as the settings say, with `overrides` on top, which has the keys of their "server" or is
 * NULL. If that is a change, or the certificate is new, open connections end; so this is not for a
 * request that came by one. After a failure, it listens as it did. */
bool listener_apply(Listener *listener, json_t *overrides, GError **error);

Logins *listener_logins(const Listener *listener);

/* {"url": ..., "warning": ...}, where either may be null. */
json_t *listener_describe(Listener *listener);

/* Hangs up on its clients, returns once their handlers have, and listens no more. */
void listener_stop(Listener *listener);

/* Chooses where a session's tools act. What was chosen and is away is never replaced by something
 * else. Safe between threads. */
#pragma once

#include "session/session.h"

Router *router_open(Database *database, GError **error);
void router_close(Router *router);

/* Sets its `provider` and its `runner`. */
bool route_session(Session *session, GError **error);

/* Says why calls in a routed session would fail: its runner or plugin is away, or is not for them.
 */
bool router_check_place(const Session *session, GError **error);

/* Refuses a user the sandbox of one of their sessions, if no route may lead there any more: the
 * operator has chosen another, or has closed its provider. */
bool router_check_named(Sessions *sessions, const Principal *principal, const Config *config,
                        const Sandbox *sandbox, GError **error);

/* Records a user's `active_runner`: one of their runners, "__docker__", a provider's id, or NULL
 * for none. */
bool router_choose(Sessions *sessions, const Principal *principal, const char *choice,
                   GError **error);

/* The choice, and where it leads now, as the API shows them. */
json_t *router_describe(Sessions *sessions, const Principal *principal);

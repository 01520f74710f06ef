/* All the sandboxes of one hutchd. Safe between threads. */
#pragma once

#include "auth/principal.h"
#include "base/watcher.h"
#include "config/settings.h"
#include "sandbox/blueprint.h"
#include "store/store.h"

typedef struct Registry Registry;
typedef struct Sandbox Sandbox; /* counted references; one stays valid after it is deleted */

/* Adopts the sandboxes that have records, and destroys those that have none. All that it is given
 * must outlive it. `providers` ends with NULL, and the first builds layers; `more` has the
 * plugins'. */
Registry *registry_open(Settings *settings, Store *store, Provider *const *providers,
                        ProviderSource more, Watcher *watcher, GError **error);

/* Stops the detached sandboxes, and deletes the rest. No request may be in progress. */
void registry_close(Registry *registry);

/* For a NULL `name`, the one that builds layers. */
Provider *registry_provider(const Registry *registry, const char *name, GError **error);

/* Of Provider: the built-in ones first. */
GPtrArray *registry_providers(const Registry *registry);

/* Before gc: has the providers let go of what they keep ready, and gives the deletions that are
 * under way a moment to free their layers. */
void registry_settle(const Registry *registry);

/* By id, or by one of the principal's own names. Another user's sandbox is not found. */
Sandbox *registry_find(Registry *registry, const Principal *principal, const char *name,
                       GError **error);

/* Of Sandbox: those that the principal holds, the oldest first. */
GPtrArray *registry_list(Registry *registry, const Principal *principal);

Sandbox *sandbox_ref(Sandbox *sandbox);
void sandbox_unref(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_unref)

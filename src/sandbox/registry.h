/* All the sandboxes of one hutchd. Safe between threads. */
#pragma once

#include "base/watcher.h"
#include "sandbox/blueprint.h"
#include "store/store.h"

typedef struct Registry Registry;
typedef struct Sandbox Sandbox; /* counted references; one stays valid after it is deleted */

/* Adopts the sandboxes that have records, and destroys those that have none. All that it is given
 * must outlive it. `providers` ends with NULL, and the first is the default. */
Registry *registry_open(Store *store, Provider *const *providers, Watcher *watcher, GError **error);

/* Stops the detached sandboxes, and deletes the rest. No request may be in progress. */
void registry_close(Registry *registry);

/* The default for a NULL `name`. */
Provider *registry_provider(const Registry *registry, const char *name, GError **error);

/* Before gc: has the providers let go of what they keep ready, and gives the deletions that are
 * under way a moment to free their layers. */
void registry_settle(const Registry *registry);

/* By id or name. */
Sandbox *registry_find(Registry *registry, const char *name, GError **error);

/* Of Sandbox, the oldest first. */
GPtrArray *registry_list(Registry *registry);

Sandbox *sandbox_ref(Sandbox *sandbox);
void sandbox_unref(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_unref)

/* The `native` provider: namespaces, an overlay, seccomp and cgroups on this very machine. */
#pragma once

#include "base/watcher.h"
#include "config/config.h"
#include "provider/provider.h"
#include "store/store.h"

/* All that it is given must outlive it. */
Provider *native_open(const Config *config, Store *store, const GArray *hierarchies,
                      Watcher *watcher, GError **error);

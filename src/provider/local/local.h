/* The `local` provider: hutch-guest as a plain process of this host, with no isolation. */
#pragma once

#include "provider/provider.h"
#include "store/store.h"

/* `mask` is the umask that hutchd was started with. `store` must outlive the result. */
Provider *local_open(Store *store, mode_t mask, GError **error);

/* A fetch carried through redirects, broken connections and busy servers. */
#pragma once

#include "image/exchange.h"

typedef struct {
    const Pull *pull;
    Exchange *exchange;
    bool has_fallback; /* another server can be asked, so this one gets little patience */
} Downloader;

/* Succeeds once there is an answer that another try would not change, which `exchange` then tells
 * of. A fetch's authorization and form go to its own origin alone. Only that origin may ask for
 * credentials, too: a 401 from any other is a failure. */
bool download_run(const Downloader *downloader, const Fetch *fetch, Blob *body, GError **error);

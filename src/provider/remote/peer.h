/* A runner while it is connected, as it described itself. None of that is trusted. */
#pragma once

#include "provider/proxy/proxy.h"
#include "provider/remote/link.h"

/* Counted references. Once it has been admitted, only what is under `mutex` changes. */
typedef struct {
    char *name;
    Link *link;
    int64_t order; /* rises with each that is admitted */
    int64_t connected_at;

    char *token_digest;
    char *user_id;
    char *workspace, *shell;
    char *setup; /* a digest of what a sandbox is planned from */
    char *llm_provider, *llm_model;

    /* From a runner that announced the extension. Each may be NULL. */
    bool is_hutch;
    char *wanted_name, *identity, *provider, *user;
    int64_t heartbeat;

    GMutex mutex;
    GCond news;
    GHashTable *pipes; /* see stock.h */
} Peer;

/* From a "register" message. It has no name and no link yet. */
Peer *peer_new(const json_t *registration, GError **error);
Peer *peer_ref(Peer *peer);
void peer_unref(Peer *peer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_unref)

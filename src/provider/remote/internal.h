/* What hutchd's files in this folder share. */
#pragma once

#include "base/lock.h"
#include "http/server.h"
#include "provider/remote/peer.h"
#include "provider/remote/remote.h"

typedef struct {
    char *name;
    char *user;
    char *token_digest; /* NULL for one that came with the shared token */
    char *identity;     /* a digest of what tells its machine from others; may be NULL */
    char *setup;        /* as when it last connected; or NULL */
    bool sync;
    Peer *peer; /* NULL while it is away */
} Runner;

struct Runners {
    Provider provider;
    Settings *settings;
    Database *database;

    GMutex listening; /* spans a change of the endpoint, and comes before the other */
    Server *server;
    char *post; /* tells one way of listening from another */
    char *certificate, *key;

    GMutex mutex;
    GPtrArray *all; /* of Runner, the oldest first */
    GPtrArray *machines;
    int64_t last_order;
    bool is_closing;
};

/* runners.c: these need the lock, but for the last. */
bool runners_load(Runners *runners, GError **error);
Runner *runners_find(const Runners *runners, const char *name);
Runner *runners_enrol(Runners *runners, Runner wanted, GError **error);
bool runner_save(const Runners *runners, const Runner *runner, GError **error);
void runner_hang_up(Runner *runner);

/* The connection of the runner that `user` has by that name. Fails, and says so, if it is away. */
Peer *runners_reach(Runners *runners, const char *user, const char *name, GError **error);

/* endpoint.c */
void runners_stop_listening(Runners *runners);
bool is_shared_token(const Config *config, const char *digest);
char *runners_url(const Config *config);

/* remote.c: under the lock. What a runner is told to keep, when it connects. */
json_t *machines_to_json(const Runners *runners, const Runner *runner);

/* The same. Stops the sandboxes on a runner that is no longer their user's, or is set up anew. */
void machines_evict(const Runners *runners, const char *name);

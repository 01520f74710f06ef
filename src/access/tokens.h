/* The tokens that admit clients over TCP, and the connections that each has admitted, which end
 * when it is revoked or expires. Safe between threads. */
#pragma once

#include "auth/principal.h"
#include "base/watcher.h"
#include "store/database.h"

typedef struct Tokens Tokens;

/* To be closed after `watcher` is freed. */
Tokens *tokens_open(Database *database, Watcher *watcher, GError **error);
void tokens_close(Tokens *tokens);

typedef struct {
    char *user;  /* NULL for an operator's token */
    char *name;  /* or NULL */
    int64_t ttl; /* or 0 */
} TokenOrder;

/* Returns its description. `*secret` is its text, which is kept nowhere. */
json_t *tokens_create(Tokens *tokens, TokenOrder order, char **secret, GError **error);

/* The oldest first, with those that have expired. */
json_t *tokens_list(Tokens *tokens);

/* `which` is an id or a name. Returns its description. The socket `asker` is left open. */
json_t *tokens_revoke(Tokens *tokens, const char *which, int asker, GError **error);

/* Fills in whose token this is, and ties `socket` to it until tokens_forget(). A user's token that
 * has too many is ERROR_EXHAUSTED. */
bool tokens_admit(Tokens *tokens, const char *secret, int socket, Principal *principal,
                  GError **error);
void tokens_forget(Tokens *tokens, int socket);

/* xbot's own runner, as the backend of a proxy. */
#pragma once

#include "provider/remote/peer.h"
#include "provider/remote/remote.h"

/* It follows the runner through reconnections, for as long as that is `user`'s. */
Proxy *stock_proxy_new(Runners *runners, const char *user, const Peer *peer);

/* A link's `on_message`, whose context is the Peer. It takes what streams push. */
void stock_take_push(void *peer, json_t *message);

bool stock_make_folder(Peer *peer, const char *path, int mode, Wait wait, GError **error);

/* The rest is shared by this backend's files. */
Peer *stock_reach(void *backend, GError **error);

/* As link_call(), where only success matters. */
bool stock_do(Peer *peer, const char *type, json_t *body, Wait wait, GError **error);

/* Else it is Windows. */
bool stock_is_posix(const Peer *peer);

/* The body of a request to run `command`, with the whole argv in "args". On a POSIX machine it is
 * run by `prelude`, a piece of shell that ends in a connective, as in "true && ". */
json_t *stock_command(const Peer *peer, const ProxyCommand *command, const char *prelude);

int stock_returncode(const json_t *body);

/* Adds to `news` what `body` has in "stdout" and "stderr" past `seen`, and moves that on. */
void stock_take_output(const json_t *body, size_t seen[2], ProxyNews *news);

bool stock_run(void *backend, const ProxyCommand *command, ProxyNews *news, Wait wait,
               GError **error);
extern const ProxyTasks stock_background, stock_stdio, stock_terminal;

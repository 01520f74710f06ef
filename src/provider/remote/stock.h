/* xbot's own runner, as the backend of a proxy. */
#pragma once

#include "provider/remote/peer.h"
#include "provider/remote/remote.h"

/* It follows the runner through reconnections, for as long as that is `user`'s. */
Proxy *stock_proxy_new(Runners *runners, const char *user, const Peer *peer);

/* A link's `on_message`, whose context is the Peer. It takes what streams push. */
void stock_take_push(void *context, json_t *message);

bool stock_make_folder(Peer *peer, const char *path, int mode, Wait wait, GError **error);

/* The rest is shared by this backend's files. */

/* stock.c */
Peer *stock_reach(void *backend, GError **error);
bool stock_is_posix(const Peer *peer);

/* As link_call(), where only success matters. */
bool stock_do(Peer *peer, const char *type, json_t *body, Wait wait, GError **error);

/* stock-tasks.c: commands as the protocol means them to be run, which is how Windows gets them. */
bool stock_run(void *backend, const ProxyCommand *command, ProxyNews *news, Wait wait,
               GError **error);
extern const ProxyTasks stock_background;

/* The body of a request to run `command`, with the whole argv in "args". On a POSIX machine, the
 * shell's `script` runs it as "$@", and finds its folder in "$0". */
json_t *stock_command(const Peer *peer, const ProxyCommand *command, const char *script);
int stock_returncode(const json_t *body);

/* stock-pipes.c: a stream or a terminal, whose output the runner pushes. */
typedef struct {
    Peer *peer;
    bool is_terminal;
    char *id;

    /* Under the peer's lock. */
    const char *source; /* the task that writes what it reads, or NULL; borrowed */
    Buffer unread;
    bool overflowed, ended;
    int returncode;
} Pipe;

/* Takes over `command`, a body as stock_command() gives. */
Pipe *pipe_start(Peer *peer, bool is_terminal, json_t *command, Wait wait, GError **error);
void pipe_free(void *pointer);

/* Waits a moment for one of two to have news. Either may be NULL. */
void pipes_await(Peer *peer, const Pipe *first, const Pipe *second);

/* Appends what has come, and sets `*ended` if that is all. */
bool pipe_take(Pipe *pipe, Buffer *output, bool *ended, GError **error);
bool pipe_feed(void *pipe, Reader data, Wait wait, GError **error);

extern const ProxyTasks stock_stdio, stock_terminal;

/* stock-fifos.c: commands on a POSIX machine. */
extern const ProxyTasks fifos_background, fifos_stdio;

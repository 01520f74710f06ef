/* Connections to hutchd that each carry one MCP message at a time, and are kept for the next. No
 * message is ever sent twice. */
#pragma once

#include <poll.h>

#include "cli/mcp-message.h"

enum {
    LANES_MAX = 128
};

typedef struct Lanes Lanes;

/* Every response, hutchd's or one about a failure to reach it, is added to `output` as a line. */
Lanes *lanes_new(GString *output);

/* Hangs up, which cancels what is still under way. */
void lanes_free(Lanes *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lanes, lanes_free)

/* How many responses are awaited. A message may be sent while that is below LANES_MAX. */
size_t lanes_busy(const Lanes *lanes);

/* Makes `request`, with `message` as its body. hutchd is started if it does not run. */
void lanes_send(Lanes *lanes, const char *request, Span message);

/* Answers a message that is not sent. */
void lanes_refuse(Lanes *lanes, Span message, const GError *error);

/* Hangs up on the request with this id, which then gets no response. */
void lanes_cancel(Lanes *lanes, const json_t *id);

/* Fills in at most LANES_MAX entries, and returns how many. lanes_serve() takes them back. */
size_t lanes_watch(const Lanes *lanes, struct pollfd *fds);
void lanes_serve(Lanes *lanes, const struct pollfd *fds);

/* What the files of this folder share. */
#pragma once

#include <microhttpd.h>

#include "http/connections.h"
#include "http/server.h"
#include "http/transport.h"

enum {
    SEGMENTS_MAX = 3
};

struct Server {
    struct MHD_Daemon *daemon;
    ServerOptions options;
    Connections *connections;
};

struct Request {
    Server *server;
    struct MHD_Connection *connection;
    Transport transport;
    const char *method, *path;
    Principal principal;
    bool audits_itself;
    const Route *route;
    char *segments[SEGMENTS_MAX];
    GString *body;
    BodySink sink;

    unsigned status;
    struct MHD_Response *response;
    GPtrArray *headers; /* for the response: names and values in turn; or NULL */
    GDestroyNotify afterwards;
    void *leftover;
};

/* Undoes the percent escapes in a piece of a URL. A NUL is an error. */
char *unescape(const char *text, size_t size, GError **error);

bool respond(Request *request, unsigned status, struct MHD_Response *response);

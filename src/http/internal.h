/* What the files of this folder share. */
#pragma once

#include <microhttpd.h>

#include "http/server.h"

enum {
    SEGMENTS_MAX = 2
};

struct Server {
    struct MHD_Daemon *daemon;
    const Route *routes;
    void *context;
    /* libmicrohttpd lets go of a socket that is upgraded, so those are ended from here. */
    GMutex mutex;
    GCond none_upgraded;
    GHashTable *upgraded;
    bool stopping;
};

struct Request {
    Server *server;
    struct MHD_Connection *connection;
    int socket;
    Principal principal;
    const Route *route;
    char *segments[SEGMENTS_MAX];
    GString *body;
    BodySink sink;
    GError *failure;

    unsigned status;
    struct MHD_Response *response;
    GDestroyNotify afterwards;
    void *leftover;
};

bool respond(Request *request, unsigned status, struct MHD_Response *response);

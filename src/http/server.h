/* The HTTP server: a thread for each connection, and a table of routes. */
#pragma once

#include "http/request.h"

/* Gives the request its response, or fails; the error is then the response. */
typedef bool Handler(Request *request, GError **error);

/* A route refuses any query parameter, and any key in a body, unless it takes them. */
enum {
    TAKES_QUERY = 1 << 0,
    TAKES_BODY = 1 << 1,
    TAKES_STREAM = 1 << 2, /* the handler runs before the body has come; see request_receive() */
    FOR_USERS = 1 << 3, /* else it is the operator's alone; the handler checks what each may do */
};

typedef struct {
    const char *method; /* NULL ends a table */
    const char *path;   /* "{name}" stands for one segment */
    Handler *handler;
    unsigned flags;
} Route;

typedef struct Server Server;

/* Takes over `listener`. `context` is for request_context(). */
Server *server_start(int listener, const Route *routes, void *context, GError **error);

/* Hangs up on every client, and returns once their handlers have. */
void server_stop(Server *server);

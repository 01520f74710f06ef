/* The HTTP server: a thread for each connection, and a table of routes. */
#pragma once

#include "auth/audit.h"
#include "http/request.h"

/* Gives the request its response, or fails; the error is then the response. */
typedef bool Handler(Request *request, GError **error);

/* A route refuses any query parameter, and any key in a body, unless it takes them. */
enum {
    TAKES_QUERY = 1 << 0,
    TAKES_BODY = 1 << 1,
    TAKES_STREAM = 1 << 2, /* the handler runs before the body has come; see request_receive() */
    FOR_USERS = 1 << 3, /* else it is the operator's alone; the handler checks what each may do */
    TAKES_LARGE_BODY = 1 << 4, /* with TAKES_BODY: up to LARGE_BODY_SIZE_MAX */
    FOR_ANYONE = 1 << 5,       /* the caller may be nobody, and the body is small */
    TAKES_SUBPATH = 1 << 6,    /* its one "{name}" stands for the rest of the path */
};

typedef struct {
    const char *method; /* NULL ends a table */
    const char *path;   /* "{name}" stands for one segment */
    Handler *handler;
    unsigned flags;
} Route;

/* Another project's API, which has all the paths below a prefix. */
typedef struct {
    const char *prefix;  /* such as "/name/" */
    const Route *routes; /* their paths have the prefix */

    /* The body of a failure's response. It may change `status`. */
    json_t *(*describe_error)(const GError *error, bool has_route, unsigned *status);
} ForeignApi;

typedef struct Server Server;

/* Says whom a request is from, or refuses it. Only its headers have come, and it may have no route.
 * `principal` starts zeroed. */
typedef bool Admit(Request *request, Principal *principal, GError **error);

/* Whether its route is FOR_ANYONE. */
bool request_is_for_anyone(const Request *request);

/* By principal_of_socket(). */
Admit admit_socket_owner;

/* What these point to must outlive the server. */
typedef struct {
    const Route *routes;
    void *context; /* for request_context() */
    Admit *admit;
    const char *tls_certificate, *tls_key;  /* PEM text; NULL for plain HTTP */
    Audit *audit;                           /* gets refusals and users' failures; or NULL */
    void *gate;                             /* for request_gate() */
    void (*closed)(void *gate, int socket); /* before a connection's socket is; may be NULL */

    /* Anyone can connect, so connections that have not been admitted yet are few and short. */
    bool meets_strangers;

    const ForeignApi *foreign; /* may be NULL */
} ServerOptions;

/* Takes over `listener`. */
Server *server_start(int listener, ServerOptions options, GError **error);

/* Hangs up on every client, and returns once their handlers have. */
void server_stop(Server *server);

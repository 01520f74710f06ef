/* The browsers that are logged in to the console, until hutchd ends. Safe between threads.
 *
 * A browser sends a cookie to every port of a host, and so also to a sandbox's forwarded one. A
 * login therefore has two halves, and neither is worth anything alone: the cookie, which no script
 * can read, and a key, which only the scripts of the console's own origin can. */
#pragma once

#include "access/tokens.h"
#include "http/request.h"

enum {
    CODE_SECONDS = 120,
    LOGIN_SECONDS = 12 * 60 * 60,
};

typedef struct Logins Logins;

Logins *logins_new(Tokens *tokens);
void logins_free(Logins *logins);

/* A code that logs one browser in as the operator. */
char *logins_offer(Logins *logins);

/* Takes a code or a token, fills in whose it is, and has the response set the cookie. Returns the
 * key. A login that was made with a token holds only while the token does. */
char *logins_begin(Logins *logins, Request *request, const char *secret, Principal *principal,
                   GError **error);

/* Ends the request's login, if it has one, and that login's other connections. */
void logins_end(Logins *logins, Request *request);

/* The codes too. */
void logins_end_all(Logins *logins);

/* Whether the request shows a login's key, right or wrong. */
bool login_is_claimed(const Request *request);

/* As tokens_admit() and tokens_forget(). */
bool logins_admit(Logins *logins, Request *request, Principal *principal, GError **error);
void logins_forget(Logins *logins, int socket);

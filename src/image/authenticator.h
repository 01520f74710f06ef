/* Answers one server's demands for authentication: Basic, or a Bearer token from its realm. */
#pragma once

#include "image/credentials.h"
#include "image/download.h"
#include "image/reference.h"

typedef struct {
    const Reference *reference;
    bool anonymous;      /* no login is looked for */
    char *authorization; /* what requests to the server carry, or NULL */
    RegistryLogin login;
    char *obstacle; /* why a login that there may be is not in use, or NULL */
} Authenticator;

void authenticator_clear(Authenticator *authenticator);

/* Sets `authorization` anew, by the 401 that `server` has just given to `downloader`. */
bool authenticator_answer(Authenticator *authenticator, const Downloader *downloader,
                          const Url *server, GError **error);

/* Fails with ERROR_FORBIDDEN, and says how to log in. */
bool authenticator_fail(const Authenticator *authenticator, GError **error);

/* Whether a server's `text` repeats a secret that it was sent. */
bool authenticator_is_quoted(const Authenticator *authenticator, const char *text);

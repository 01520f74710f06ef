/* What a request over TCP must show: a Host and an Origin that are this server's, and a token
 * or a login, unless its route is for anyone. */
#pragma once

#include "access/logins.h"
#include "http/server.h"

/* For ServerOptions.gate. */
typedef struct {
    Tokens *tokens;
    const char *own_host; /* that it listens on */
    char **hosts;         /* other names that it goes by, whose pages may call it too */
    Logins *logins;
} Gate;

Admit gate_admit;
void gate_closed(void *gate, int socket);

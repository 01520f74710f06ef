/* Who is asking, and what that allows. A zeroed principal may do nothing. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "config/config.h"

enum {
    USER_LENGTH_MAX = 255,
    TOKEN_ID_LENGTH = 16,
    PEER_LENGTH_MAX = 71,
};

typedef struct {
    pid_t pid;                       /* 0 unless it is a process that hutchd can see */
    bool by_operator;                /* came with the operator's socket or token */
    char user[USER_LENGTH_MAX + 1];  /* whom it acts for; empty for the operator */
    char token[TOKEN_ID_LENGTH + 1]; /* the id of the token that it showed, or empty */
    char peer[PEER_LENGTH_MAX + 1];  /* its address and port, if it came over TCP */
} Principal;

#define PRINCIPAL_OPERATOR ((Principal){.by_operator = true})

/* The Unix socket admits only the operator: hutchd's own user, and root. */
bool principal_of_socket(int socket, Principal *principal, GError **error);

/* The operator may act for anyone, and a user only for that user. NULL changes nothing. */
bool principal_act_for(Principal *principal, const char *user, GError **error);

/* Whether it is the operator, acting for nobody else. */
bool principal_is_operator(const Principal *principal);

/* NULL for the operator. */
const char *principal_user(const Principal *principal);

/* Whether it may see and use what is `holder`'s; NULL stands for the operator. */
bool principal_holds(const Principal *principal, const char *holder);

bool principal_is_admin(const Principal *principal, const Config *config);

/* Whether it may run code: in a sandbox, or `on_host`. */
bool principal_may_execute(const Principal *principal, const Config *config, bool on_host);

/* Refuses an id of a user or a session that is empty, too long, or not printable text. */
bool identity_check(const char *what, const char *id, GError **error);

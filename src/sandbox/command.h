/* What to run, and how that becomes a request to the guest. */
#pragma once

#include "sandbox/conversation.h"

typedef struct {
    int64_t rows, cols;
} Terminal;

/* Zeroed, it is the user's own shell. */
typedef struct {
    CommandLine line;
    char *shell; /* that runs `line.shell`; NULL for the sandbox's */
    bool login;
    char *cwd;
    char **env;
    char *user;
    int64_t timeout;
    Terminal pty; /* zero for none */
    bool keeps_stdin;
    bool background;

    /* For hutchd's own commands. Borrowed. */
    const Actor *actor; /* takes the place of `user` and the working directory, unchecked */
    const Service *service;
} Command;

void command_clear(Command *command);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Command, command_clear)

/* Refuses what no sandbox could run. */
bool command_check(const Command *command, GError **error);

/* All the variables that it gets. */
char **command_environment(Sandbox *sandbox, const Command *command);

Conversation *command_send(Sandbox *sandbox, const Command *command, Wait wait, GError **error);

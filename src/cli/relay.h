/* Joins our stdin, stdout, stderr, terminal and signals to a command in a sandbox. */
#pragma once

#include "base/json.h"

enum {
    EXIT_BY_SIGNAL = 128 /* plus its number */
};

typedef struct {
    const char *request; /* for a command stream */
    json_t *opening;     /* the first message, or NULL */
    bool input;          /* our stdin is passed on */
    bool terminal;       /* the command has one: ours is put in raw mode, and its size followed */
    json_t *size;        /* the Terminal object in `opening`, or NULL */
    /* The command is not ours. A signal, or Ctrl-] on a terminal, ends the relay and not it. */
    bool visiting;
    bool quiet; /* say nothing of a timeout or an out-of-memory kill */
} RelayPlan;

typedef struct {
    int status;  /* what to exit with */
    bool exited; /* the status is the command's own */
} RelayResult;

/* Reads nothing from stdin before the command has started, so a refused one can be tried again. */
bool relay_run(const RelayPlan *plan, RelayResult *result, GError **error);

/* Starts a command below a reaper of its own. */
#pragma once

#include "guest/children.h"
#include "wire/protocol.h"

/* PID 1's ends, all non-blocking; -1 for what the command does not have. */
typedef struct {
    pid_t reaper;
    int reports; /* frames: STARTED with a pid or FAILED, then EXITED with a wait status */
    int input;
    int output[2]; /* stdout and stderr; a terminal is the first */
} Spawned;

/* `pids` is how many processes the command's user may have; 0 for any number. */
bool spawn(Children *children, const ExecRequest *request, unsigned pids, Spawned *spawned);

/* Gives a command its stdio and a reaper. A fork costs as much as a short command, so the last
 * reaper that became free is kept for a moment. */
#pragma once

#include "guest/children.h"
#include "guest/setting.h"
#include "wire/protocol.h"
#include "wire/wait.h"

typedef struct {
    pid_t pid;  /* 0 once it has been reaped */
    int socket; /* non-blocking */
} Reaper;

typedef struct {
    Children children;
    const Setting *setting;
    Reaper spare;
    int64_t spare_until;
    Buffer storage; /* for a reaper's report */
} Spawner;

#define SPAWNER(given)                                                                             \
    ((Spawner){.children.expendable = (given)->is_init,                                            \
               .setting = (given),                                                                 \
               .spare.socket = -1,                                                                 \
               .spare_until = NO_DEADLINE})

#define NOTHING_SPAWNED ((Spawned){.reaper.socket = -1, .input = -1, .output = {-1, -1}})

/* The guest's ends, all non-blocking; -1 for what the command does not have. */
typedef struct {
    Reaper reaper;
    int input;
    int output[2]; /* stdout and stderr; a terminal is the first */
} Spawned;

/* `request` was read from `bytes`. */
bool spawn(Spawner *spawner, const ExecRequest *request, Reader bytes, Spawned *spawned);

void spawned_close(Spawned *spawned);

/* Forks the first reaper ahead, as a command is likely to follow a start. */
void spawner_prepare(Spawner *spawner);

/* Takes over a reaper that is free. */
void spawner_keep(Spawner *spawner, Reaper *reaper);

/* Lets the spare go. */
void spawner_dismiss(Spawner *spawner);

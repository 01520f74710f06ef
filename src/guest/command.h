/* One command, from its start to the end of its output. Nothing here blocks. */
#pragma once

#include <poll.h>

#include "guest/output.h"
#include "guest/spawn.h"
#include "wire/channel.h"

typedef enum {
    COMMAND_STARTING,
    COMMAND_RUNNING,
    COMMAND_DYING,   /* its reaper was killed, and the rest of its tree is following */
    COMMAND_RESTING, /* a service, between two runs */
    COMMAND_ENDED,
} CommandState;

enum {
    COMMAND_POLL_COUNT = 4
};

typedef struct Command {
    struct Command *next;
    CommandState state;
    ProcessReport report;
    Buffer failure; /* a FAILED frame, if it never started */
    Output output;
    uint64_t unread; /* a position in that */
    bool forgotten;  /* no longer listed */

    Buffer request_bytes;
    ExecRequest request;
    Spawned ends;
    uint64_t read[2], fed; /* of its streams, so far */
    Buffer input;
    Reader unwritten; /* of `input` */
    bool input_ended, input_in_line;
    int64_t started_at, deadline, rest;
} Command;

/* Copies the request and starts it. NULL with errno set if it is malformed or memory is short. */
Command *command_start(Spawner *spawner, Reader request, uint32_t id);
void command_free(Command *command);

/* Says what to wait for, and returns until when. With `congested`, output stays in the pipes. */
int64_t command_poll(const Command *command, bool congested,
                     struct pollfd waits[COMMAND_POLL_COUNT]);

/* Acts on what poll() found, and on the time. */
void command_advance(Command *command, Spawner *spawner,
                     const struct pollfd waits[COMMAND_POLL_COUNT]);

/* Whether stdin has room for another call of command_feed(). Empty `data` is the end of file. */
bool command_is_hungry(const Command *command);
void command_feed(Command *command, Reader data);

/* In place of that, may move some input straight from a channel, and says whether it did. */
bool command_splice(Command *command, Channel *channel);

/* Ends the whole tree, and adds `reason` to the report's flags. */
void command_kill(Command *command, uint32_t reason);

bool command_signal(Command *command, int number);
bool command_resize(const Command *command, unsigned rows, unsigned cols);

/* Whether it has ended, and no orphan holds its pipes. */
bool command_is_spent(const Command *command);

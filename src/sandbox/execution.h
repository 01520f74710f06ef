/* The streams of one command. Freeing it kills a foreground command that still runs. */
#pragma once

#include <poll.h>

#include "sandbox/command.h"
#include "sandbox/process.h"

typedef struct Execution Execution;

typedef enum {
    EVENT_NONE, /* nothing has come yet */
    EVENT_STDOUT,
    EVENT_STDERR,
    EVENT_EXIT,
    EVENT_END, /* of the kept output of a command that is not being followed */
} EventType;

typedef struct {
    EventType type;
    Reader data; /* valid until the next event */
} Event;

/* These two return once the command runs. */
Execution *execution_start(Sandbox *sandbox, const Command *command, Wait wait, GError **error);
Execution *execution_attach(Sandbox *sandbox, const char *process, bool follow, Wait wait,
                            GError **error);

/* One that has ended may have no event left to give: see execution_process(). */
Execution *execution_attach_from(Sandbox *sandbox, const char *process, bool follow,
                                 AttachFrom from, Wait wait, GError **error);

void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)

/* As it was at the start, or after EVENT_EXIT as it ended. */
const Process *execution_process(const Execution *execution);

/* The calls for a poll() loop: none of these blocks. Feed only a hungry execution. */
struct pollfd execution_interest(const Execution *execution, bool wants_output);
bool execution_is_hungry(Execution *execution);
void execution_feed(Execution *execution, const void *data, size_t size);
void execution_end_input(Execution *execution);

/* A command that fails while the host's disk is full gives ERROR_DISK_FULL in place of its exit. */
bool execution_next(Execution *execution, Event *event, GError **error);

/* In place of that, may move some stdout into a pipe, as channel_splice() does. */
size_t execution_splice(Execution *execution, int pipe);

typedef void OutputHandler(void *context, EventType stream, Reader data);

/* Feeds `input`, if it has `data`, closes stdin, and passes the output on until the last event. */
bool execution_finish(Execution *execution, Reader input, OutputHandler *handler, void *context,
                      GError **error);

/* Kills the tree of a command that is being finished, whose events go on to its exit. */
void execution_kill(Execution *execution);

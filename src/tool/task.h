/* What a session leaves running in its sandbox: background commands, and its Python kernel.
 *
 * Only the guest knows of them, so they outlive hutchd. Each has a tag among its arguments that
 * says whose it is, since sessions may share a sandbox. */
#pragma once

#include "sandbox/execution.h"
#include "tool/tool.h"

typedef enum {
    TASK_COMMAND, /* the command's text follows the tag */
    TASK_KERNEL,
} TaskKind;

typedef struct {
    TaskKind kind;
    char id[12];         /* as the guest takes it */
    const char *command; /* its start, if it is long */
    Process *process;
} Task;

char *task_tag(const Call *call, TaskKind kind);

/* Of Task, oldest first: the commands that run or ended lately, and a kernel that runs. */
GArray *tasks_list(const Call *call, GError **error);

/* The kernel among them, or NULL. */
const Task *tasks_kernel(const GArray *tasks);

/* A file of share/hutch/tools, which is to run in the sandbox. */
char *task_read_program(const char *name, GError **error);

/* Sends what has been fed, and gives the next event: EVENT_NONE only once `wait` is over. */
bool task_next_event(Execution *execution, Wait wait, Event *event, GError **error);

/* Waits up to `ms` for a command's end; with `until_quiet`, only until a pause in its output. */
bool task_await(Execution *execution, Wait wait, int64_t ms, bool until_quiet, GError **error);

/* Makes the call's result of a command's state, and of its output since the last report. */
bool task_report(Call *call, const char *id, GError **error);

/* The commands and services of a sandbox, as its guest tells of them. One is named by its id, or by
 * its service's name. */
#pragma once

#include "sandbox/conversation.h"

typedef struct {
    int returncode;
    int signal; /* or 0 */
    bool timed_out, oom_killed;
    int64_t duration; /* milliseconds */
} Exit;

typedef struct {
    uint32_t id, pid, restarts;
    char **argv;
    char *service; /* or NULL */
    bool background, pty, ended;
    Exit exit;
} Process;

void process_free(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_free)

/* From a frame that holds a ProcessReport. With `fresh`, any end that it tells of has just come. */
Process *process_from_report(Sandbox *sandbox, Reader payload, bool fresh, GError **error);

/* Of Process: the one that is named, or with NULL all. */
GPtrArray *process_list(Sandbox *sandbox, const char *process, Wait wait, GError **error);

bool process_signal(Sandbox *sandbox, const char *process, int signal, Wait wait, GError **error);
bool process_resize(Sandbox *sandbox, const char *process, unsigned rows, unsigned cols, Wait wait,
                    GError **error);

json_t *process_to_json(const Process *process);
json_t *exit_to_json(const Exit *exit);

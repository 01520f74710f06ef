/* A command from its start to its end, with its output kept. */
#pragma once

#include "sandbox/capture.h"

typedef struct {
    Capture streams[2]; /* stdout and stderr; the caller says how much room each has */
    Exit exit;
} Result;

void result_clear(Result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

/* `input` may be NULL. A command that writes 1 GiB is killed, since most of that is being dropped
 * and it may never end. */
bool sandbox_run(Sandbox *sandbox, const Command *command, GBytes *input, Result *result, Wait wait,
                 GError **error);

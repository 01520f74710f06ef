/* What a command or a cell wrote and how it ended, for a model and for programs. */
#pragma once

#include "sandbox/run.h"
#include "tool/tool.h"

#define TOOL_CAPTURE ((Capture){.head_size = 4 << 20, .tail_size = 4 << 20})
#define TOOL_RESULT ((Result){.streams = {TOOL_CAPTURE, TOOL_CAPTURE}})

/* Each of these adds to the call's data and to `text`, which outcome_finish() gives the model. */

/* Sets `key`. Unless it is empty, the model gets it below the `heading`, which may be NULL. */
void outcome_add(Call *call, GString *text, const char *key, const char *heading,
                 const Capture *capture);

/* Sets "stdout", "stderr" and "truncated". */
void outcome_add_streams(Call *call, GString *text, const Capture streams[2]);

/* Sets "exit_code", "signal", "timed_out", "oom_killed" and "duration". */
void outcome_add_exit(Call *call, GString *text, const Exit *exit);

/* A line of Hutch's own, in brackets. */
G_GNUC_PRINTF(2, 3) void outcome_note(GString *text, const char *format, ...);

void outcome_finish(Call *call, GString *text);

/* Such as "exit code 3" or "killed: out of memory". */
char *exit_in_words(const Exit *exit);

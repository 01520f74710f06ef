/* Runs ripgrep in a session's sandbox: the sandbox's own, or else this host's, which is lent. */
#pragma once

#include "sandbox/capture.h"
#include "tool/tool.h"

enum {
    SEARCH_SECONDS = 60,
    FINDINGS_MAX = 2 << 20,
};

typedef struct {
    Buffer lines; /* what it printed, up to a little over FINDINGS_MAX */
    Capture complaints;
    Exit exit;
} Findings;

#define NO_FINDINGS ((Findings){.complaints.head_size = 2048})

void findings_clear(Findings *findings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Findings, findings_clear)

/* Takes the request's folder, target and options. A search that finds too much is ended there, and
 * one that takes too long has `exit.timed_out`. */
bool ripgrep_run(Call *call, SearchRequest request, Findings *findings, GError **error);

/* What `hutch runner` was told. It comes as JSON on stdin, where `ps` shows no token and no key. */
#pragma once

#include "runner/model.h"

typedef struct {
    char *server, *token;
    char *name;    /* or NULL */
    char *user_id; /* for xbot's server; or NULL */
    char *workspace;
    int64_t heartbeat;
    json_t *sandbox; /* SandboxOptions, for each of its sandboxes */
    Model model;
} RunnerOptions;

/* `options` starts zeroed. */
bool runner_options_read(RunnerOptions *options, int fd, GError **error);
void runner_options_clear(RunnerOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunnerOptions, runner_options_clear)

/* The one that was given, or else the machine's. */
const char *runner_name(const RunnerOptions *options);

/* A caller's request for a sandbox. Every front door makes sandboxes through this. */
#pragma once

#include "auth/principal.h"
#include "prepare/prepare.h"
#include "sandbox/snapshot.h"

typedef struct {
    Recipe recipe;
    char *snapshot;
    SnapshotState state; /* how much of it; by default all that it has */
    bool prepare, services;
    char *provider;
    char *runner; /* stands for the provider "remote" too */
    char *name;
    Resources resources;
    LimitPolicy limits;
    char **env;
    char *user, *workdir;
    GArray *mounts;
    json_t *controls;
    int64_t ttl;
    bool detached;

    /* For sessions, and not read from a request. Borrowed. */
    json_t *seat;
    bool fenced; /* then the mounts are hutchd's own choice */
} SandboxOptions;

#define SANDBOX_OPTIONS_DEFAULT ((SandboxOptions){.prepare = true, .services = true})

void sandbox_options_clear(SandboxOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SandboxOptions, sandbox_options_clear)

extern const Field sandbox_options_fields[];

/* The one that is named, or else the default; but only the first provider builds templates. */
Provider *provider_for_options(const Preparer *preparer, const SandboxOptions *options,
                               GError **error);

/* Takes the mounts out of `options`, which can name the host's paths and addresses: only the
 * operator's may be read from a request. The sandbox is the principal's. */
Sandbox *sandbox_from_options(Preparer *preparer, const Principal *principal,
                              SandboxOptions *options, Keeping keeping, Wait wait, GError **error);

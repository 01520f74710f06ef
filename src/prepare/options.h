/* A caller's request for a sandbox. Every front door makes sandboxes through this. */
#pragma once

#include "auth/principal.h"
#include "prepare/prepare.h"

typedef enum {
    LIMITS_UNSET,
    LIMITS_STRICT,
    LIMITS_BEST_EFFORT,
} LimitPolicy;

typedef struct {
    Recipe recipe;
    char *snapshot;
    bool prepare, services;
    char *provider;
    char *name;
    Resources resources;
    LimitPolicy limits;
    char **env;
    char *user, *workdir;
    GArray *mounts;
    int64_t ttl;
    bool detached;
} SandboxOptions;

#define SANDBOX_OPTIONS_DEFAULT ((SandboxOptions){.prepare = true, .services = true})

void sandbox_options_clear(SandboxOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SandboxOptions, sandbox_options_clear)

extern const Field sandbox_options_fields[];

/* Takes the mounts out of `options`. */
Sandbox *sandbox_from_options(Preparer *preparer, const Principal *principal,
                              SandboxOptions *options, Keeping keeping, Wait wait, GError **error);

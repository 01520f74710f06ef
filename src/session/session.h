/* One conversation of one user: where its tools act, and what they may do. Every front door comes
 * through here. Safe between threads. */
#pragma once

#include "auth/audit.h"
#include "prepare/options.h"
#include "provider/remote/remote.h"
#include "sandbox/use.h"

typedef struct Router Router;
typedef struct Seats Seats;
typedef struct Workspaces Workspaces;
typedef struct SkillWatch SkillWatch;

typedef struct {
    Preparer *preparer;
    Audit *audit;
    Runners *runners;
    Router *router;
    Seats *seats;
    Workspaces *workspaces;
    SkillWatch *skills;
} Sessions;

/* Finds the sandboxes of an earlier hutchd's sessions again. */
Sessions *sessions_open(Preparer *preparer, Watcher *watcher, Audit *audit, Runners *runners,
                        GError **error);
void sessions_close(Sessions *sessions);

/* What a front door knows of a call. */
typedef struct {
    Principal principal;
    char *session;   /* NULL for "default" */
    char *sandbox;   /* one that exists, in place of the session's own; or NULL */
    json_t *options; /* SandboxOptions for the session's own, from the operator; or NULL */
} Caller;

void caller_clear(Caller *caller);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Caller, caller_clear)

/* A session as it stands for one call. */
typedef struct {
    Sessions *sessions;
    const Caller *caller;
    const char *id;
    Config *config;
    Provider *provider; /* NULL where the runtime is "none" */
    char *runner;       /* on the provider "remote" */
    bool may_execute;
    bool is_fenced; /* on the host, and held to its own folders */
    char *key;      /* of its seat; NULL where the caller names a sandbox */
    SandboxOptions options;
    Sandbox *sandbox; /* NULL until it has one; it runs once session_enter() has succeeded */

    /* Set by session_enter(). */
    SandboxInUse *use;
    char *scratch; /* a folder in the sandbox for what Hutch writes, which may not exist yet */
} Session;

/* Routes the caller, and starts nothing. `caller` must outlive the result. */
Session *session_find(Sessions *sessions, const Caller *caller, GError **error);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* The controls that its sandbox has, or will have, by name. */
json_t *session_controls(const Session *session, GError **error);

/* What its sandbox has, or will have: its provider's capabilities, and its controls' providers. */
char **session_capabilities(const Session *session, GError **error);

/* Makes or wakes its sandbox, brings its skills up to date, and keeps it from being stopped. */
bool session_enter(Session *session, Wait wait, GError **error);

/* What a path from a model means in the sandbox; relative ones stay so. This is no check. */
char *session_path(const Session *session, const char *path);

/* The folder that skills are synced to, or NULL where they are read in place. */
char *session_skills_folder(const Session *session);

/* Every option of every command, and a command line once it has been read. */
#pragma once

#include "cli/values.h"

/* Help lists them in this order. */
typedef enum {
    OPTION_TEMPLATE,
    OPTION_IMAGE,
    OPTION_SETUP,
    OPTION_INPUT,
    OPTION_FROM,
    OPTION_FILES_ONLY,
    OPTION_NO_SERVICES,
    OPTION_NAME,
    OPTION_CPU,
    OPTION_MEMORY,
    OPTION_DISK,
    OPTION_PIDS,
    OPTION_GPU,
    OPTION_SHARE_GPU,
    OPTION_LIMITS,
    OPTION_NETWORK,
    OPTION_ALLOW_CIDR,
    OPTION_MOUNT,
    OPTION_WORKDIR,
    OPTION_RESOLUTION,
    OPTION_PROVIDER,
    OPTION_RUNNER,
    OPTION_TTL,
    OPTION_ENV,
    OPTION_USER,
    OPTION_AS_USER,
    OPTION_SESSION,
    OPTION_SANDBOX,
    OPTION_PROJECT,
    OPTION_FORMAT,
    OPTION_OUTPUT_FOLDER,
    OPTION_COMMAND,
    OPTION_CWD,
    OPTION_TIMEOUT,
    OPTION_LOGIN,
    OPTION_TTY,
    OPTION_INTERACTIVE,
    OPTION_NO_STDIN,
    OPTION_BACKGROUND,
    OPTION_FOLLOW,
    OPTION_SIGNAL,
    OPTION_ALL,
    OPTION_REMOVE,
    OPTION_FORCE,
    OPTION_SNAPSHOT_NAME,
    OPTION_REPLACE,
    OPTION_WITH_MEMORY,
    OPTION_HOST_PROGRAMS,
    OPTION_COPIES,
    OPTION_BUDGET,
    OPTION_DRY_RUN,
    OPTION_REFRESH,
    OPTION_NO_OPEN,
    OPTION_DETACH,
    OPTION_LISTEN,
    OPTION_TLS_CERT,
    OPTION_TLS_KEY,
    OPTION_ALLOW_HOST,
    OPTION_TOKEN_USER,
    OPTION_TOKEN_NAME,
    OPTION_TOKEN_TTL,
    OPTION_ONLY_USER,
    OPTION_ONLY_SESSION,
    OPTION_ONLY_EVENT,
    OPTION_ONLY_TOOL,
    OPTION_ONLY_TOKEN,
    OPTION_ONLY_OUTCOME,
    OPTION_SINCE,
    OPTION_LIMIT,
    OPTION_OUTPUT,
    OPTION_SCALE,
    OPTION_REGION,
    OPTION_SERVER,
    OPTION_RUNNER_TOKEN,
    OPTION_RUNNER_NAME,
    OPTION_USER_ID,
    OPTION_WORKSPACE,
    OPTION_HEARTBEAT,
    OPTION_LLM_PROVIDER,
    OPTION_LLM_BASE_URL,
    OPTION_LLM_API_KEY,
    OPTION_LLM_MODEL,
    OPTION_PAGE_TIMEOUT,
    OPTION_ACCEPT,
    OPTION_ANSWER,
    OPTION_FULL_PAGE,
    OPTION_QUIET,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_COUNT,
} OptionId;

typedef unsigned __int128 OptionSet;

#define WITH(name) ((OptionSet)1 << OPTION_##name)

/* Those that describe a new sandbox, and nothing else. */
#define CREATION_OPTIONS (WITH(ENV) - WITH(TEMPLATE))
#define SANDBOX_OPTIONS (CREATION_OPTIONS | WITH(ENV) | WITH(USER))
#define RUNNER_OPTIONS (2 * WITH(LLM_MODEL) - WITH(SERVER))

#define LISTEN_OPTIONS (WITH(LISTEN) | WITH(TLS_CERT) | WITH(TLS_KEY) | WITH(ALLOW_HOST))
#define BROWSER_OPTIONS (WITH(PAGE_TIMEOUT) | WITH(ACCEPT) | WITH(ANSWER) | WITH(FULL_PAGE))
#define TOKEN_OPTIONS (WITH(TOKEN_USER) | WITH(TOKEN_NAME) | WITH(TOKEN_TTL))
#define AUDIT_OPTIONS                                                                              \
    (WITH(ONLY_USER) | WITH(ONLY_SESSION) | WITH(ONLY_EVENT) | WITH(ONLY_TOOL) |                   \
     WITH(ONLY_TOKEN) | WITH(ONLY_OUTCOME) | WITH(SINCE) | WITH(LIMIT))

typedef struct {
    const char *name; /* with its dashes */
    char letter;
    const char *placeholder; /* NULL for a switch */
    const char *help;
    ValueReader *read;
    const char *key; /* in a request's body, where the value goes there as it is */
    bool repeats;    /* the values make a list, or for --env one object */
} Option;

extern const Option options[OPTION_COUNT];

/* `name` is "--word" or "-x". OPTION_COUNT if there is none. */
OptionId option_find(OptionSet set, const char *name);

typedef struct {
    json_t *values[OPTION_COUNT]; /* NULL for one that was not given; true for a switch */
    const char **operands;        /* NULL-terminated, and borrowed from argv */
    size_t operand_count;
    int status; /* what hutch exits with if the command succeeds */
} Invocation;

void invocation_clear(Invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

/* Reads `words`, where options and operands may come in any order. Options end at "--", and after
 * operand number `program_at` (from 1), which is a guest's program; 0 means that there is none. */
bool invocation_parse(Invocation *invocation, char *const *words, OptionSet allowed,
                      size_t program_at, GError **error);

/* The name of the first option of `set` that was given, or NULL. */
const char *invocation_first_of(const Invocation *invocation, OptionSet set);

/* An object with the options of `set` that were given and have a key. */
json_t *invocation_body(const Invocation *invocation, OptionSet set);

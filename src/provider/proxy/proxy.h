/* Stands in for hutch-guest where none can run: it answers the guest's protocol from a few plain
 * operations, such as another program's runner or a plugin offers. It keeps the ids, the output and
 * the timeouts of commands, and makes archives, appends and ranges out of whole files.
 *
 * Operations are called from many threads at once, and each only once: nothing is tried again. A
 * path is absolute, or relative where the sandbox has no working directory. An error's kind is
 * passed on, so a missing file is ERROR_NO_SUCH_FILE. */
#pragma once

#include "base/error.h"
#include "provider/provider.h"
#include "wire/protocol.h"
#include "wire/wait.h"

enum {
    PROXY_LACKS = FEATURE_SIGNALS | FEATURE_LINKS | FEATURE_PORTS | FEATURE_PAUSE,
    PROXY_FILE_MAX = 64 << 20,
    PROXY_INPUT_MAX = 16 << 20, /* of stdin that is given all at once */
};

/* Borrowed, for the length of the call. */
typedef struct {
    char *const *argv; /* never empty */
    char *const *env;  /* "NAME=value", to add to the machine's own */
    const char *cwd;   /* may be empty */
    Reader input;      /* all of stdin, for `run` and `background` */
    int64_t timeout;   /* milliseconds, or 0; only `run` has to keep it */
    unsigned rows, cols;
} ProxyCommand;

/* What a command has done since it was last asked. It starts zeroed. */
typedef struct {
    Buffer output[2]; /* stdout and stderr, to append to */
    bool ended, timed_out;
    int returncode; /* 0 to 255, or minus a signal's number */
} ProxyNews;

/* One way to start a command and to follow it. */
typedef struct {
    /* Returns a task, which the other calls take. */
    void *(*start)(void *backend, const ProxyCommand *command, Wait wait, GError **error);

    /* Called again as soon as it returns, so it waits for news itself, a tenth of a second at most.
     */
    bool (*poll)(void *task, ProxyNews *news, Wait wait, GError **error);

    /* Ends the command and all that it started. `poll` goes on to report that. */
    bool (*kill)(void *task, Wait wait, GError **error);

    /* For streams. Empty `data` is the end of file. What the command no longer reads is dropped,
     * and is no failure. */
    bool (*feed)(void *task, Reader data, Wait wait, GError **error);

    /* For terminals; may be NULL. */
    bool (*resize)(void *task, unsigned rows, unsigned cols, Wait wait, GError **error);

    void (*release)(void *task);
} ProxyTasks;

/* Takes one entry, whose strings are borrowed. `mode` has the type's bits, as in stat(2). */
typedef void ProxyEntrySink(void *context, const FileEntry *entry);

typedef struct {
    /* Runs a command to its end. It is cancelled through `wait` if the command is to be killed.
     * Either this or `background` may be NULL, and the other then serves for both. */
    bool (*run)(void *backend, const ProxyCommand *command, ProxyNews *news, Wait wait,
                GError **error);
    const ProxyTasks *background;
    const ProxyTasks *stdio;    /* for a command whose stdin stays open; may be NULL */
    const ProxyTasks *terminal; /* may be NULL */

    GBytes *(*read)(void *backend, const char *path, Wait wait, GError **error);

    /* The folder is there. `mode` is -1 where the caller has no wish. */
    bool (*write)(void *backend, const char *path, Reader data, int mode, Wait wait,
                  GError **error);

    /* The first gives one entry, and follows links. */
    bool (*stat)(void *backend, const char *path, ProxyEntrySink *sink, void *context, Wait wait,
                 GError **error);
    bool (*list)(void *backend, const char *path, ProxyEntrySink *sink, void *context, Wait wait,
                 GError **error);

    /* With its parents. A folder that is there already is no failure. */
    bool (*mkdir)(void *backend, const char *path, int mode, Wait wait, GError **error);
    bool (*remove)(void *backend, const char *path, bool recursive, Wait wait, GError **error);

    /* After the last call; may be NULL. */
    void (*release)(void *backend);
} ProxyOperations;

typedef struct Proxy Proxy;

/* For one machine, from its start to its stop. Takes over `backend`. `what` names
 * the backend in refusals, as in "runner laptop". */
Proxy *proxy_new(const ProxyOperations *operations, void *backend, const char *what);

/* As Provider.connect. Safe between threads. */
int proxy_connect(Proxy *proxy);

/* Kills the commands that still run, hangs up on every connection, and waits for all that. */
void proxy_free(Proxy *proxy);

/* A plugin's process, which speaks JSON-RPC 2.0 on its stdin and stdout, one message to a line.
 * Providers and controls are both served this way. Safe between threads; calls overlap.
 *
 * While it serves a call, a plugin may send requests and notifications of its own, with that call's
 * id as "call" in their params. They reach that call's listener and nothing else. A call that is
 * given up is told by the notification "cancel", with the same key. An error's data may have the
 * name of one of Hutch's error codes under "code".
 *
 * Nothing that it says is trusted. A line that is no message, or is too long, ends the process and
 * fails its calls. Its stderr goes to hutchd's log. */
#pragma once

#include "base/json.h"
#include "base/program.h"
#include "wire/wait.h"

enum {
    PLUGIN_MESSAGE_MAX = 96 << 20
};

typedef struct PluginProcess PluginProcess; /* counted references */

/* `name` is for messages. The stdio of `spawn` is not used. */
PluginProcess *plugin_process_start(const char *name, Spawn spawn, GError **error);

/* Closes its stdin, gives it a moment to end, and kills its process group. Open calls fail. */
void plugin_process_stop(PluginProcess *process);

/* The last one stops it. */
PluginProcess *plugin_process_ref(PluginProcess *process);
void plugin_process_unref(PluginProcess *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PluginProcess, plugin_process_unref)

/* Fails with the reason once it has ended. */
bool plugin_process_check(PluginProcess *process, GError **error);

/* Readable once it has ended. Borrowed. */
int plugin_process_end_fd(const PluginProcess *process);

/* For when a call has timed out: ends the process unless it answers "ping" soon, if only with an
 * error. */
void plugin_process_probe(PluginProcess *process);

/* Runs on the caller's thread. `params` is an object. Zeroed, it refuses everything. */
typedef struct {
    json_t *(*answer)(void *context, const char *method, json_t *params, GError **error);
    void *context;
} PluginListener;

/* Takes over `params`. Give `wait` a deadline, since a plugin may hang. */
json_t *plugin_call(PluginProcess *process, const char *method, json_t *params,
                    PluginListener listener, Wait wait, GError **error);

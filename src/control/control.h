/* A control is a domain's interface on a sandbox, such as its desktop. A template declares it, with
 * a provider and that provider's own keys. Providers keep no state for a sandbox: what must last
 * lives in the guest, where it outlives hutchd and snapshots carry it. */
#pragma once

#include "auth/principal.h"
#include "config/settings.h"
#include "sandbox/sandbox.h"

typedef struct {
    const Principal *principal; /* who may run commands in the sandbox */
    Sandbox *sandbox;
    const char *control;
    const char *method;
    json_t *arguments; /* an object */
    Wait wait;
    const char *version; /* of the provider's package in the client, or NULL */
} ControlCall;

typedef struct {
    json_t *value;    /* NULL stands for null */
    GBytes *data;     /* or NULL. Beside it, `value` only describes it, and is small */
    char *media_type; /* of `data` */
} ControlResult;

void control_result_clear(ControlResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ControlResult, control_result_clear)

typedef bool ControlMethod(json_t *config, const ControlCall *call, ControlResult *result,
                           GError **error);

typedef struct {
    const char *name; /* NULL ends a table */
    ControlMethod *run;
    const char *help;
} NamedMethod;

/* A built-in provider; any other name is looked for among the installed Python packages. Its
 * functions are called from many threads at once. `config` is the control's table, with "provider"
 * in it, and is not to be changed. */
typedef struct {
    const char *name;

    /* Before a sandbox is made. It refuses a wrong `config`, and may add to `blueprint` the
     * variables and services that the control needs. */
    bool (*configure)(json_t *config, Blueprint *blueprint, GError **error);

    const NamedMethod *methods; /* never called where the sandbox is the host */
} ControlProvider;

/* The providers of one hutchd. Safe between threads. */
typedef struct Controls Controls;

Controls *controls_new(Settings *settings);
void controls_free(Controls *controls);

/* Lays a caller's `changes`, which are {NAME: {KEY: VALUE}} or NULL, over the blueprint's controls,
 * and has their providers configure them. A provider that is not installed fails only when called.
 */
bool controls_configure(Controls *controls, Blueprint *blueprint, json_t *changes, Wait wait,
                        GError **error);

/* Holds the providers of the `declared` controls to a client's {PROVIDER: VERSION}. */
bool controls_check_versions(Controls *controls, json_t *declared, const json_t *versions,
                             Wait wait, GError **error);

/* One of the `declared`, as the API shows it; a provider that cannot be used has a "problem". Fails
 * unless a client's `version` is NULL or the provider's. */
json_t *controls_describe(Controls *controls, json_t *declared, const char *name,
                          const char *version, Wait wait, GError **error);

/* An array of them all. */
json_t *controls_list(Controls *controls, json_t *declared, Wait wait, GError **error);

/* Every front door calls a control through this. `result` starts zeroed. */
bool controls_call(Controls *controls, const ControlCall *call, ControlResult *result,
                   GError **error);

/* Any other provider is a plugin, which runs on the host. */
bool control_is_builtin(const json_t *config);

/* The name of the first control that has this provider, or else the provider's own. */
const char *control_of_provider(json_t *declared, const ControlProvider *provider);

/* Fails, and offers the keys of `methods`. */
bool control_lacks_method(const ControlCall *call, json_t *methods, GError **error);

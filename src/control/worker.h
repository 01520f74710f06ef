/* The processes that run the providers of installed Python packages, one for each provider. They
 * hold no state, so one is simply replaced when it ends or hangs, or when the packages change.
 * Safe between threads.
 *
 * A worker answers "find" without importing the package, "describe", "configure" and "call". */
#pragma once

#include "config/settings.h"
#include "plugin/process.h"

typedef struct Workers Workers;
typedef struct Worker Worker; /* counted references */

/* Starts nothing. */
Workers *workers_new(Settings *settings);
void workers_free(Workers *workers);

/* ERROR_UNSUPPORTED, with what to install, only where no package provides it. */
Worker *worker_acquire(Workers *workers, const char *provider, Wait wait, GError **error);
void worker_unref(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_unref)

/* {"package", "version", "help", "methods": {NAME: {"help", "parameters", "read_only",
 * "timeout"}}}, whose types have been checked. Borrowed, and never changed. */
json_t *worker_profile(const Worker *worker);

/* Fails, naming both, unless a client's `version` is NULL or the worker's own. */
bool worker_check_version(const Worker *worker, const char *version, GError **error);

typedef struct {
    const char *method;
    json_t *params; /* taken over */
    PluginListener listener;
    int64_t patience; /* milliseconds, after which later calls get a new worker; 0 for the usual */
} Question;

json_t *worker_ask(Worker *worker, Question question, Wait wait, GError **error);

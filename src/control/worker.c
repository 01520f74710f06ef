#include "control/worker.h"

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "plugin/python.h"

enum {
    PATIENCE_MS = 30000, /* a simulator may take long to import */
    METHODS_MAX = 128,
    TIMEOUT_SECONDS_MAX = 24 * 60 * 60,
};

struct Workers {
    Settings *settings;
    GMutex mutex;
    GHashTable *current; /* a provider's name to its Worker */
};

struct Worker {
    char *provider, *python;
    PluginProcess *process;
    atomic_bool is_retired;
    json_t *_Atomic profile; /* set once; it has no "version" if no package provides it */
};

static void worker_clear(void *pointer)
{
    Worker *worker = pointer;
    plugin_process_unref(worker->process);
    json_decref(worker->profile);
    g_free(worker->provider);
    g_free(worker->python);
}

void worker_unref(Worker *worker)
{
    if (worker)
        g_atomic_rc_box_release_full(worker, worker_clear);
}

Workers *workers_new(Settings *settings)
{
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){settings, .current = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                                    (GDestroyNotify)worker_unref)};
    return workers;
}

void workers_free(Workers *workers)
{
    g_hash_table_unref(workers->current);
    g_free(workers);
}

static Worker *worker_start(const char *provider, const char *python, GError **error)
{
    g_auto(GStrv) variables = python_environment();
    char *argv[] = {(char *)python, "-m", "hutch.plugin.control_worker", (char *)provider, NULL};
    PluginProcess *process = plugin_process_start(provider, (Spawn){argv, variables, "/"}, error);
    if (!process)
        return NULL;
    Worker *worker = g_atomic_rc_box_new(Worker);
    *worker = (Worker){g_strdup(provider), g_strdup(python), process};
    return worker;
}

static bool is_missing(const json_t *profile)
{
    return profile && !json_object_get(profile, "version");
}

/* A worker names the folders and files that pip would change, with their times as it found them. */
static bool is_current(Worker *worker, const char *python)
{
    json_t *profile = worker->profile;
    const char *path;
    json_t *time;
    json_object_foreach (json_object_get(profile, "watch"), path, time) {
        struct stat status = {0};
        stat(path, &status);
        if (status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec != json_integer_value(time))
            return false;
    }
    return !worker->is_retired && g_str_equal(worker->python, python) &&
           (is_missing(profile) || plugin_process_check(worker->process, NULL));
}

static Worker *find_known(Workers *workers, const char *provider)
{
    HOLD(&workers->mutex);
    Worker *worker = g_hash_table_lookup(workers->current, provider);
    return worker ? g_atomic_rc_box_acquire(worker) : NULL;
}

/* One that is replaced finishes the calls that it has, and ends with the last of them. */
static Worker *find_current(Workers *workers, const char *provider, const char *python,
                            GError **error)
{
    g_autoptr(Worker) known = find_known(workers, provider);
    if (known && is_current(known, python))
        return g_steal_pointer(&known);
    HOLD(&workers->mutex);
    Worker *worker = g_hash_table_lookup(workers->current, provider);
    if (worker == known && (worker = worker_start(provider, python, error)))
        g_hash_table_replace(workers->current, worker->provider, worker);
    return worker ? g_atomic_rc_box_acquire(worker) : NULL;
}

json_t *worker_ask(Worker *worker, Question question, Wait wait, GError **error)
{
    int64_t patience = question.patience ?: PATIENCE_MS;
    int64_t deadline = now_ms() + patience;
    json_t *answer = plugin_call(worker->process, question.method, question.params,
                                 question.listener, wait_at_most(wait, patience), error);
    if (answer || now_ms() < deadline)
        return answer;
    worker->is_retired = true;
    g_clear_error(error);
    return fail_null(error, ERROR_TIMEOUT,
                     "plugin %s gave no answer within %g s; the next call starts it again",
                     worker->provider, (double)patience / 1000);
}

static bool check_method(const char *name, json_t *method)
{
    const char *help;
    int only_reads;
    double timeout;
    return g_regex_match_simple("^[a-zA-Z]\\w{0,39}\\z", name, G_REGEX_RAW, 0) &&
           json_unpack(method, "{s:s, s:{}, s:b, s:F}", "help", &help, "parameters", "read_only",
                       &only_reads, "timeout", &timeout) == 0 &&
           timeout >= 0.001 && timeout <= TIMEOUT_SECONDS_MAX;
}

static bool check_profile(const Worker *worker, json_t *profile, GError **error)
{
    json_t *methods = json_object_get(profile, "methods");
    if (!json_get_string(profile, "package") || !json_get_string(profile, "version") ||
        !json_is_object(methods) || json_object_size(methods) > METHODS_MAX)
        return fail(error, ERROR_GUEST, "plugin %s needs a version, and at most %d methods",
                    worker->provider, METHODS_MAX);
    const char *name;
    json_t *method;
    json_object_foreach (methods, name, method)
        if (!check_method(name, method))
            return fail(error, ERROR_GUEST,
                        "plugin %s: the method \"%.100s\" needs a name of up to 40 letters, digits "
                        "and underscores, and a timeout of up to a day",
                        worker->provider, name);
    return true;
}

static void set_profile(Worker *worker, json_t *profile)
{
    json_t *none = NULL;
    if (!atomic_compare_exchange_strong(&worker->profile, &none, json_incref(profile)))
        json_decref(profile);
}

static bool search(Worker *worker, Wait wait, GError **error)
{
    json_auto_t *found = worker_ask(worker, (Question){"find"}, wait, error);
    if (!found || json_is_true(json_object_get(found, "installed")))
        return found;
    json_auto_t *profile = json_pack("{s:O?}", "watch", json_object_get(found, "watch"));
    set_profile(worker, profile);
    plugin_process_stop(worker->process);
    return true;
}

static bool load(Worker *worker, Wait wait, GError **error)
{
    g_autoptr(GError) failure = NULL;
    json_auto_t *profile = worker_ask(worker, (Question){"describe"}, wait, &failure);
    if (profile && check_profile(worker, profile, &failure)) {
        set_profile(worker, profile);
        return true;
    }
    worker->is_retired = true;
    ErrorKind kind = error_kind(failure);
    return fail(error, kind == ERROR_CANCELLED || kind == ERROR_TIMEOUT ? kind : ERROR_SETUP,
                "cannot load the control provider \"%s\" with %s: %s", worker->provider,
                worker->python, failure->message);
}

Worker *worker_acquire(Workers *workers, const char *provider, Wait wait, GError **error)
{
    g_autoptr(Config) config = settings_get(workers->settings);
    g_autofree char *python = g_strdup(config->controls.python) ?: python_of_installation();
    g_autoptr(GError) failure = NULL;
    g_autoptr(Worker) worker = find_current(workers, provider, python, &failure);
    if (worker && !worker->profile)
        search(worker, wait, &failure);
    if (failure && error_kind(failure) == ERROR_CANCELLED)
        return fail_null(error, ERROR_CANCELLED, "%s", failure->message);
    if (worker && is_missing(worker->profile))
        return fail_null(
            error, ERROR_UNSUPPORTED,
            "it needs the provider \"%s\", which is not installed; install its package "
            "with `%s -m pip install`, or set controls.python to a Python that has it",
            provider, python);
    if (failure)
        return fail_null(error, ERROR_UNSUPPORTED,
                         "it needs the provider \"%s\", which is not installed where hutchd can "
                         "see it; set controls.python to a Python 3.10 or newer that has it: %s",
                         provider, failure->message);
    return worker && (worker->profile || load(worker, wait, error)) ? g_steal_pointer(&worker)
                                                                    : NULL;
}

json_t *worker_profile(const Worker *worker)
{
    return worker->profile;
}

bool worker_check_version(const Worker *worker, const char *version, GError **error)
{
    const char *own = json_get_string(worker->profile, "version");
    if (!version || g_str_equal(version, own))
        return true;
    return fail(
        error, ERROR_UNSUPPORTED,
        "the provider \"%s\" is version %.100s in this program and %s in hutchd, which uses "
        "%s; install the same version of %s in both, and start this program again",
        worker->provider, version, own, worker->python,
        json_get_string(worker->profile, "package"));
}

#include "daemon/parts.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/mode.h"
#include "provider/docker/docker.h"
#include "provider/local/local.h"
#include "provider/native/native.h"
#include "tool/table.h"

/* Plugins load only once their sandboxes are adopted, and nothing waits for them. */
static bool open_registry(Parts *parts, GError **error)
{
    const char *home = parts->store->home;
    if (!(parts->plugins = plugins_new(home, error)))
        return false;
    parts->plugin_providers = plugin_providers_open(parts->plugins, parts->settings, home,
                                                    parts->providers, tools_names());
    parts->registry =
        registry_open(parts->settings, parts->store, parts->providers,
                      plugin_providers_source(parts->plugin_providers), parts->watcher, error);
    if (parts->registry)
        plugins_start(parts->plugins);
    return parts->registry != NULL;
}

bool raise_soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 &&
           setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
}

bool parts_set_process_up(Home *home, sigset_t *endings, GError **error)
{
    home->starters_umask = umask(077);
    sigemptyset(endings);
    sigaddset(endings, SIGTERM);
    sigaddset(endings, SIGINT);
    sigaddset(endings, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    return (sigprocmask(SIG_SETMASK, endings, NULL) == 0 && chdir("/") == 0 &&
            raise_soft_limit(RLIMIT_NOFILE)) ||
           fail_errno(error, "cannot set the process up");
}

bool parts_start(Parts *parts, const Home *home, Start start, GError **error)
{
    IdRange ids;
    if (!(parts->settings = settings_open(home->path, error)))
        return false;
    g_autoptr(Config) config = settings_get(parts->settings);
    if (!(parts->audit = audit_open(home->path, error)) ||
        !id_range_load(home->path, &ids, error) ||
        !(parts->hierarchies = hierarchies_load(home->path, error)) ||
        !(parts->launcher = launcher_new(home->path, &ids, error)) ||
        !(parts->store = store_open(home->path, parts->launcher, error)) ||
        !(parts->watcher = watcher_new(error)) ||
        !(parts->providers[0] =
              native_open(config, parts->store, parts->hierarchies, parts->watcher, error)) ||
        !(parts->providers[1] = local_open(parts->store, home->starters_umask, error)) ||
        !(parts->providers[2] = docker_open(parts->settings, home->path, parts->watcher)) ||
        !(parts->runners = runners_open(parts->settings, parts->store->database, error)) ||
        !(parts->providers[3] = runners_provider(parts->runners)) || !open_registry(parts, error))
        return false;
    g_autoptr(GError) failure = NULL;
    if (!runners_listen(parts->runners, &failure))
        g_warning("%s", failure->message);
    g_autoptr(GError) slip = NULL;
    if (!config_check_mode(config, home->path, &slip))
        g_warning("%s", slip->message);
    if (g_strcmp0(config->sandbox.mode, "local") == 0)
        g_warning("sandbox.mode is \"local\": commands run on this host, with no isolation");
    if (!(parts->tokens = tokens_open(parts->store->database, parts->watcher, error)))
        return false;
    settings_observe(parts->settings, audit_settings_file, parts->audit);
    if (pipe2(parts->lifeline, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    parts->preparer = preparer_new(parts->settings, parts->store, parts->registry);
    parts->preparer->lifetime.cancel_fd = parts->lifeline[0];
    if (!(parts->sessions =
              sessions_open(parts->preparer, parts->watcher, parts->audit, parts->runners, error)))
        return false;
    parts->api = (Api){parts->settings, parts->store,    parts->registry,
                       parts->preparer, parts->sessions, parts->audit};
    ServerOptions options = {api_routes, &parts->api, admit_socket_owner, .audit = parts->audit};
    parts->api.runners = parts->runners;
    parts->api.plugins = parts->plugins;
    options.foreign = &bay_api;
    parts->api.bay_starts = bay_starts_new(parts->sessions);
    parts->api.tokens = parts->tokens;
    parts->api.listener = listener_new(options, parts->settings, parts->tokens);
    /* A daemon that a command has started must serve that command, whoever has its port. */
    if (!listener_apply(parts->api.listener, start.server, start.detached ? NULL : error) &&
        !start.detached)
        return false;
    int listener = home_listen(home, error);
    return listener >= 0 && (parts->server = server_start(listener, options, error));
}

void parts_stop(Parts *parts)
{
    if (parts->preparer)
        close(parts->lifeline[1]);
    listener_stop(parts->api.listener);
    server_stop(parts->server);
    listener_free(parts->api.listener);
    bay_starts_free(parts->api.bay_starts);
    sessions_close(parts->sessions);
    if (parts->preparer)
        close(parts->lifeline[0]);
    preparer_free(parts->preparer);
    runners_stop_admitting(parts->runners);
    registry_close(parts->registry);
    plugins_stop(parts->plugins);
    for (Provider **provider = parts->providers; *provider; provider++)
        (*provider)->close(*provider);
    watcher_free(parts->watcher);
    plugin_providers_close(parts->plugin_providers);
    plugins_free(parts->plugins);
    tokens_close(parts->tokens);
    store_close(parts->store);
    launcher_free(parts->launcher);
    g_clear_pointer(&parts->hierarchies, g_array_unref);
    audit_close(parts->audit);
    settings_close(parts->settings);
}

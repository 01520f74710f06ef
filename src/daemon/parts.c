#include "daemon/parts.h"

#include "provider/native/native.h"

bool parts_start(Parts *parts, const Home *home, GError **error)
{
    IdRange ids;
    if (!(parts->config = config_load(home->path, error)) ||
        !id_range_load(home->path, &ids, error) ||
        !(parts->hierarchies = hierarchies_load(home->path, error)) ||
        !(parts->launcher = launcher_new(home->path, &ids, error)) ||
        !(parts->store = store_open(home->path, parts->launcher, error)) ||
        !(parts->watcher = watcher_new(error)) ||
        !(parts->providers[0] = native_open(parts->config, parts->store, parts->hierarchies,
                                            parts->watcher, error)) ||
        !(parts->registry = registry_open(parts->store, parts->providers, parts->watcher, error)))
        return false;
    parts->preparer = preparer_new(parts->config, parts->store, parts->registry);
    parts->api = (Api){parts->config, parts->store, parts->registry, parts->preparer};
    int listener = home_listen(home, error);
    return listener >= 0 &&
           (parts->server = server_start(listener, api_routes, &parts->api, error));
}

void parts_stop(Parts *parts)
{
    server_stop(parts->server);
    preparer_free(parts->preparer);
    registry_close(parts->registry);
    for (Provider **provider = parts->providers; *provider; provider++)
        (*provider)->close(*provider);
    watcher_free(parts->watcher);
    store_close(parts->store);
    launcher_free(parts->launcher);
    g_clear_pointer(&parts->hierarchies, g_array_unref);
    config_free(parts->config);
}

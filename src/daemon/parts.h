/* The parts of hutchd, wired together. */
#pragma once

#include <signal.h>

#include "api/api.h"
#include "daemon/home.h"
#include "provider/plugin/providers.h"

typedef struct {
    Settings *settings;
    Audit *audit;
    GArray *hierarchies;
    Launcher *launcher;
    Store *store;
    Watcher *watcher;
    Provider *providers[8];
    Runners *runners;
    Plugins *plugins;
    PluginProviders *plugin_providers;
    Registry *registry;
    Preparer *preparer;
    int lifeline[2]; /* a pipe, open while there is a preparer; see its `lifetime` */
    Sessions *sessions;
    Tokens *tokens;
    Api api;
    Server *server;
} Parts;

typedef struct {
    bool detached;
    json_t *server; /* in the place of keys of config.json's "server"; or NULL */
} Start;

bool raise_soft_limit(int resource);

/* Blocks the signals that end the process, for sigwait(). Every thread inherits that. */
bool parts_set_process_up(Home *home, sigset_t *endings, GError **error);

/* Returns once requests are being served. `parts` starts zeroed, and is stopped after a failure
 * too. */
bool parts_start(Parts *parts, const Home *home, Start start, GError **error);
void parts_stop(Parts *parts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_stop)

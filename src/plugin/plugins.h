/* The plugins in a home's `plugins` folder: loading them, and keeping them running. What they offer
 * is the business of a role, such as that of providers. Safe between threads. */
#pragma once

#include "plugin/process.h"

typedef struct Plugins Plugins;
typedef struct Plugin Plugin; /* lasts as long as its Plugins, loaded or not */

/* The first two are called one at a time for a plugin. */
typedef struct {
    /* Takes its part of a plugin's answer to "initialize". A failure keeps it from loading. */
    bool (*accept)(void *context, Plugin *plugin, json_t *declaration, GError **error);

    /* Forgets all that the plugin has offered, which may be nothing. */
    void (*withdraw)(void *context, Plugin *plugin);

    /* Catches up on what was left undone while it was away. May be NULL. */
    void (*greet)(void *context, Plugin *plugin);
    void *context;
} PluginRole;

Plugins *plugins_new(const char *home, GError **error);

/* Before plugins_start(). */
void plugins_add_role(Plugins *plugins, PluginRole role);

/* Begins to load all that the operator has not unloaded, and does not wait for them. */
void plugins_start(Plugins *plugins);

/* Sleeps a moment and returns true, as long as a plugin is being loaded and `wait` lasts. */
bool plugins_await(Plugins *plugins, Wait wait);

/* Ends their processes, while their roles are still there. No other call may be in progress. */
void plugins_stop(Plugins *plugins);
void plugins_free(Plugins *plugins);

/* By the name of its folder. */
Plugin *plugins_find(Plugins *plugins, const char *name, GError **error);

/* An array of plugin_describe(), by name. */
json_t *plugins_list(Plugins *plugins);
json_t *plugin_describe(Plugin *plugin);
const char *plugin_name(const Plugin *plugin);

/* Higher for one that was loaded later. Those of one start are in the order of their names. */
unsigned plugin_rank(Plugin *plugin);

/* Without `force`, these fail with ERROR_CONFLICT rather than end a plugin that is in use. One that
 * is unloaded stays so under a later hutchd. */
typedef bool PluginChange(Plugin *plugin, bool force, GError **error);
PluginChange plugin_load, plugin_reload, plugin_unload;

/* Counts the sandboxes that run or are starting on it. */
void plugin_use(Plugin *plugin);
void plugin_unuse(Plugin *plugin);

/* A reference to its process, which is started again if it has ended. */
PluginProcess *plugin_acquire(Plugin *plugin, GError **error);

/* A reference to the settings that it was started with. */
json_t *plugin_values(Plugin *plugin);

/* Ends with the plugin's own time limit at the latest. */
Wait plugin_wait(Plugin *plugin, Wait wait);

/* As plugin_call() with no listener. A process that lets it time out is probed. */
json_t *plugin_ask(PluginProcess *process, const char *method, json_t *params, Wait wait,
                   GError **error);

/* Refuses a name that is not fit for a file, a URL and a model's list of tools. */
bool plugin_check_word(const char *what, const char *word, GError **error);

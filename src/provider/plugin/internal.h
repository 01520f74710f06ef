/* What the files of this folder share. */
#pragma once

#include "base/lock.h"
#include "provider/plugin/providers.h"
#include "provider/proxy/proxy.h"

/* One provider, as one plugin has declared it. It never changes, and lasts as long as hutchd. */
typedef struct {
    Plugin *plugin;
    json_t *declaration;
    char *id, *system_prompt;
    char **capabilities, **tool_names;
    json_t *tools; /* those that `tool_names` lists */
    bool replace, isolated;
    bool reconnects, probes, prunes;
} Offer;

struct PluginProviders {
    Plugins *plugins;
    Settings *settings;
    char *folder; /* has one for each provider's records */
    Provider *const *built_in;
    char **tool_names;
    GMutex mutex;       /* spans no I/O */
    GPtrArray *all;     /* of PluginProvider */
    GPtrArray *offers;  /* all that were ever made */
    GPtrArray *current; /* those of the plugins that are loaded */
};

typedef struct {
    Provider provider;
    PluginProviders *providers;
    char *id;
    char *folder;
} PluginProvider;

/* The way to one sandbox while it runs. Counted references. */
typedef struct {
    const Offer *offer;
    PluginProcess *process;
    char *sandbox_id;
    char **methods; /* the optional ones that it serves */
    ProxyOperations operations;
} Tether;

/* offer.c */
Offer *offer_new(const PluginProviders *providers, Plugin *plugin, json_t *declaration,
                 GError **error);
void offer_free(Offer *offer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Offer, offer_free)

/* providers.c. The offer that holds, after a wait for plugins that are loading. */
const Offer *offer_await(const PluginProvider *provider, Wait wait, GError **error);

/* machine.c */
extern const Provider plugin_provider_calls;

/* Has the plugin destroy the sandboxes that were deleted while it could not be told. */
void destroy_the_doomed(const PluginProvider *provider, const Offer *offer);

/* records.c. What a plugin is given to find a sandbox by is kept in a file for each. A doomed one
 * has no sandbox in hutchd any more. */
json_t *record_read(const PluginProvider *provider, const char *handle, bool doomed);
bool record_write(const PluginProvider *provider, const char *handle, json_t *record,
                  GError **error);
void record_doom(const PluginProvider *provider, const char *handle);
void record_remove_doomed(const PluginProvider *provider, const char *handle);
char **record_handles(const PluginProvider *provider, bool doomed);

/* tether.c. `answer` is that to "sandbox.create". */
Tether *tether_new(const Offer *offer, PluginProcess *process, const char *sandbox_id,
                   const json_t *answer);
Tether *tether_ref(Tether *tether);
void tether_unref(Tether *tether);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tether, tether_unref)
bool tether_serves(const Tether *tether, const char *method);

/* Takes over `params`, and names the sandbox in them. The second keeps the plugin's time limit. */
json_t *tether_call(const Tether *tether, const char *method, json_t *params, Wait wait,
                    GError **error);
json_t *tether_ask(const Tether *tether, const char *method, json_t *params, Wait wait,
                   GError **error);
bool tether_do(const Tether *tether, const char *method, json_t *params, Wait wait, GError **error);
bool tether_fail_answer(const Tether *tether, const char *method, GError **error);

json_t *base64_from(Reader data);

/* Appends what a string holds in base64; nothing for another value. */
void base64_take(const json_t *text, Buffer *bytes);

/* commands.c and files.c: each fills in its part of the tether's operations. */
void commands_offer(Tether *tether);
void files_offer(Tether *tether);

/* commands.c. As ProxyOperations.run, with a Tether. */
bool command_run(void *tether, const ProxyCommand *command, ProxyNews *news, Wait wait,
                 GError **error);

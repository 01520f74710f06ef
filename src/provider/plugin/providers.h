/* The providers that plugins offer. docs/plugins.md has what they are asked. One whose plugin is
 * away stays, so that its sandboxes are still listed; they are stopped until it returns. */
#pragma once

#include "config/settings.h"
#include "plugin/plugins.h"
#include "provider/provider.h"

typedef struct PluginProviders PluginProviders;

/* Before plugins_start(). No plugin may take a name of `built_in`, which is borrowed and ends with
 * NULL, or one of `tool_names`, which is taken over. */
PluginProviders *plugin_providers_open(Plugins *plugins, Settings *settings, const char *home,
                                       Provider *const *built_in, char **tool_names);

/* After plugins_stop(), and once every machine has been released. */
void plugin_providers_close(PluginProviders *providers);

ProviderSource plugin_providers_source(PluginProviders *providers);

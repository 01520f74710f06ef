/* Controls whose provider is an installed package. `config` is as for a ControlProvider. */
#pragma once

#include "control/control.h"
#include "control/worker.h"

/* Has the worker check `config`. A provider that is not installed passes. */
bool plugin_control_check(Workers *workers, json_t *config, Wait wait, GError **error);

/* Adds to `description` what controls_describe() says of a provider. Fails only for a client's
 * other `version`, or its hang-up. */
bool plugin_control_describe(Workers *workers, json_t *description, const char *version, Wait wait,
                             GError **error);

bool plugin_control_call(Workers *workers, json_t *config, const ControlCall *call,
                         ControlResult *result, GError **error);

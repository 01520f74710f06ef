/* Keeps the runner connected: dials, registers, serves, and dials again. */
#pragma once

#include "runner/machines.h"
#include "runner/options.h"

typedef struct {
    const RunnerOptions *options;
    GUri *address;
    const char *identity; /* a secret by which hutchd knows this machine again */
    Machines *machines;
    Wait wait;
} Connection;

/* Returns true once `wait` is cancelled. Fails on a refusal that no new try would change. */
bool connection_keep(const Connection *connection, GError **error);

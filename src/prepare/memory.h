/* What a request needs to take a snapshot with memory, or to start from one. */
#pragma once

#include "prepare/options.h"

/* A lease on the layer with CRIU, which is built if the sandbox's memory can be saved at all. */
Layer *memory_tools(Preparer *preparer, Sandbox *sandbox, Wait wait, GError **error);

/* Sets `*memory` to a lease on the processes that a sandbox is to start with, or leaves it NULL.
 * `blueprint` is the snapshot's, before the options are applied. Refuses those that cannot be. */
bool memory_for_options(const Preparer *preparer, Provider *provider, const Principal *principal,
                        const SandboxOptions *options, const Blueprint *blueprint, Layer **memory,
                        GError **error);

/* Adds to the error of a restore what can be done instead. */
void memory_offer_files(GError **error);

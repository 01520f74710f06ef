/* Downloads a named input. The host's curl does it in a sandbox with a step's network, so neither a
 * URL nor a redirect reaches what the template's own scripts could not. */
#pragma once

#include "prepare/prepare.h"
#include "template/input.h"

/* Shelves the file if it has its pinned checksum, and returns a descriptor of it, or -1. */
int fetch_input(const Job *job, const NetworkPolicy *network, const Input *input, GError **error);

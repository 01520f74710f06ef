/* Whether a sandbox may boot with a wider policy than the usual. */
#pragma once

#include "sandbox/registry.h"

/* Fails if the operator does not allow `policy` for `holder`, or the provider cannot give it.
 * `template` is the name of the one that asks for it, and `holder` is NULL for the operator. */
bool grant_check(const Registry *registry, Provider *provider, Policy policy, const char *template,
                 const char *holder, GError **error);

/* Who gets a template that takes more from the host than others do: its programs, a GPU, or the
 * wider policy for containers. A user gets such a one only as the operator's default. */
#pragma once

#include "sandbox/registry.h"

/* Whether users may have it though it is no default. */
bool grant_is_needless(const Config *config, const Template *template);

/* Fails unless a user may choose it by name. */
bool grant_check_choice(const Config *config, const Template *template, GError **error);

/* Before each boot, whoever chose. Fails if the operator does not allow `policy` for `holder`, or
 * the provider cannot give it. `template` is the name of the one that asks for it, and `holder` is
 * NULL for the operator. */
bool grant_check(const Registry *registry, Provider *provider, Policy policy, const char *template,
                 const char *holder, GError **error);

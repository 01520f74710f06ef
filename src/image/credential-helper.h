/* The docker-credential-* programs, which keep logins in a keyring or get them from a cloud. */
#pragma once

#include "image/credentials.h"

/* Runs docker-credential-`helper` from PATH. Leaves `login` zeroed if it has none for `server`. */
bool credential_helper_ask(const char *helper, const char *server, Wait wait, RegistryLogin *login,
                           GError **error);

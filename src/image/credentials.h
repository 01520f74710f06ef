/* The logins that `docker login` and `podman login` have stored. */
#pragma once

#include "base/error.h"
#include "wire/wait.h"

/* Zeroed, it stands for none. */
typedef struct {
    char *username; /* NULL if the secret is an identity token, which only buys access tokens */
    char *secret;
} RegistryLogin;

void registry_login_clear(RegistryLogin *login);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RegistryLogin, registry_login_clear)

/* Fills a zeroed `login` from the first file that has one: $REGISTRY_AUTH_FILE, Docker's
 * config.json, then Podman's auth.json. Finding none is no failure. No message holds any part of a
 * secret. */
bool credentials_find(const char *registry, const char *repository, Wait wait, RegistryLogin *login,
                      GError **error);

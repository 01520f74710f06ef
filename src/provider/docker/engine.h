/* The Engine API of Docker or Podman, on its Unix socket. Every call is bounded in size and time.
 */
#pragma once

#include "base/json.h"
#include "wire/wait.h"

typedef struct {
    const char *socket;
    Wait wait;
} Engine;

/* The socket that `setting` or else DOCKER_HOST names, or else the first usual one that answers.
 * `setting` may be NULL. */
char *engine_locate(const char *setting, Wait wait, GError **error);

/* The object that describes something. Where there is no such thing, JSON's null. */
G_GNUC_PRINTF(3, 4) json_t *engine_inspect(Engine engine, GError **error, const char *path, ...);

/* Takes over `body`, which may be NULL. What is already so is no failure. */
G_GNUC_PRINTF(4, 5)
bool engine_post(Engine engine, json_t *body, GError **error, const char *path, ...);

/* What is not there is no failure. */
G_GNUC_PRINTF(3, 4) bool engine_delete(Engine engine, GError **error, const char *path, ...);

/* A POST that may take long, and whose answer is lines of progress. `header` may be NULL. */
bool engine_follow(Engine engine, const char *path, const char *header, GError **error);

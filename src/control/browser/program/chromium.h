/* Chromium's process, and the DevTools protocol's messages on its pipe. */
#pragma once

#include "base/json.h"
#include "wire/fd.h"

typedef struct {
    pid_t pid; /* 0 while it does not run */
    int socket;
    Buffer input;
    size_t searched; /* bytes of `input` that are known to end no message */
    int last_id;
    int dropped_id; /* of the message that is being dropped for its size: -1 for an event; or 0 */
} Chromium;

bool chromium_start(Chromium *chromium, char *const *command, GError **error);

/* Gives it a moment to end by itself, kills what is left, and returns its wait status. */
int chromium_stop(Chromium *chromium);

/* Takes over `parameters`; it and `session` may be NULL. Returns the id that the reply will have.
 * A failure shows at the next receive. */
int chromium_send(Chromium *chromium, const char *session, const char *method, json_t *parameters);

/* A reply or an event. Fails with errno set: ECONNRESET if Chromium has ended. A reply that is too
 * large or too deep is replaced by an error reply. */
json_t *chromium_receive(Chromium *chromium, Wait wait);

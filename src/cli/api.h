/* Requests to hutchd, each on a connection of its own. The daemon's errors keep their kind.
 *
 * A request is written "METHOD /path?query". In a `format` for one, the only conversion is %s, and
 * its argument is percent-encoded. */
#pragma once

#include "base/json.h"
#include "cli/http.h"

G_GNUC_PRINTF(1, 2) char *api_request(const char *format, ...);

/* A whole exchange. `body` may be NULL. An answer with no content gives an empty object. */
G_GNUC_PRINTF(3, 4) json_t *api_call(const json_t *body, GError **error, const char *format, ...);

/* The same, when the answer does not matter. */
G_GNUC_PRINTF(3, 4) bool api_do(const json_t *body, GError **error, const char *format, ...);

/* Sends a request and reads the head of a good answer, whose body the caller reads from `http`.
 * Unless `http` is connected already, this connects it, and starts the daemon if need be. */
bool api_open(Http *http, const char *request, const json_t *body, GError **error);

/* Reads the body as it is, or as a JSON object. */
bool api_read_bytes(Http *http, Buffer *body, GError **error);
json_t *api_read(Http *http, GError **error);

/* The halves of api_open(), for an upload or an upgrade. `headers` are whole lines, and `after` is
 * sent with them. */
bool api_send(Http *http, const char *request, const char *headers, const Buffer *after,
              GError **error);
bool api_await_answer(Http *http, GError **error);

/* Fails with the `error` member of an answer or of a message in a stream. */
bool fail_as_told(const json_t *answer, GError **error);

/* Fails for a call on an Http that has set errno. */
bool fail_connection(GError **error);

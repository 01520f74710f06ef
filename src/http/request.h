/* One HTTP request, as its handler sees it. The `respond` calls return true. */
#pragma once

#include "auth/principal.h"
#include "base/fields.h"
#include "wire/wait.h"

typedef struct Request Request;

enum {
    BODY_SIZE_MAX = 4 << 20, /* of a JSON body, and of a WebSocket message */
    LARGE_BODY_SIZE_MAX = 48 << 20,
};

void *request_context(const Request *request);
void *request_gate(const Request *request);
const Principal *request_principal(const Request *request);

/* Names the connection. It is not for reading or writing. */
int request_socket(const Request *request);

/* From here on, the handler puts its own refusals in the audit log. */
void request_take_over_audit(Request *request);

/* No deadline; it is cancelled when the client hangs up. */
Wait request_wait(const Request *request);

/* What stood in the place of the route's `index`th "{name}". */
const char *request_segment(const Request *request, unsigned index);

/* NULL if there is none. The name's case does not matter. */
const char *request_header(const Request *request, const char *name);

/* An empty body is an empty object. */
json_t *request_body(const Request *request, GError **error);
bool request_read_body(const Request *request, const Field *fields, void *target, GError **error);

/* Every value is a string, for which there are read_string() and these two. */
bool request_read_query(const Request *request, const Field *fields, void *target, GError **error);
FieldReader read_query_bool;
FieldReader read_query_count; /* uint64_t */

/* Where a body that is a stream goes. Unless `finish` responds, its success gives 204. */
typedef struct {
    bool (*write)(void *target, const void *data, size_t size, GError **error);
    bool (*finish)(void *target, GError **error);
    GDestroyNotify release;
    void *target;
} BodySink;

bool request_receive(Request *request, BodySink sink);

/* Calls `function` once the request is over, whether or not its response got through. */
void request_afterwards(Request *request, GDestroyNotify function, void *data);

/* Adds a header to the response that the request gets, also if that is an error. */
void request_add_response_header(Request *request, const char *name, const char *value);

/* Takes over `value`. With NULL, the handler has failed, and this returns false. */
bool respond_json(Request *request, unsigned status, json_t *value);

/* With no body; respond_nothing() gives 204. */
bool respond_status(Request *request, unsigned status);
bool respond_nothing(Request *request);

/* Keeps a reference to `bytes`, and makes no copy. */
bool respond_bytes(Request *request, const char *content_type, GBytes *bytes);

/* `read` is as read(2). A failure cuts the body short of its last chunk. */
typedef struct {
    ssize_t (*read)(void *source, void *data, size_t size);
    GDestroyNotify release;
    void *source;
} BodySource;

bool respond_stream(Request *request, const char *content_type, BodySource source);

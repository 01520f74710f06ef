/* The little that a carrier of JSON-RPC must know of a message. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *start;
    size_t size;
} Span;

/* The text of one member's value in the text of an object; empty if there is none. The rest need
 * not be valid or whole, so that even a message that hutchd refuses is answered by its id. */
Span span_member(Span object, const char *key);

/* NULL unless it is valid JSON. */
json_t *span_parse(Span span);

/* An error response to the request `id`, which may be NULL. It passes on what hutchd said in
 * `refusal`, whether that is JSON-RPC or the API's own kind of error. */
json_t *message_refusing(json_t *id, json_t *refusal);

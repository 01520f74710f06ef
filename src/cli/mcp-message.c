#include "cli/mcp-message.h"

enum {
    RPC_INTERNAL_ERROR = -32603
};

/* From its opening quote to its closing one. */
static size_t skip_string(Span text, size_t at)
{
    for (at++; at < text.size && text.start[at] != '"'; at++)
        at += text.start[at] == '\\';
    return at;
}

Span span_member(Span object, const char *key)
{
    const char *value = NULL;
    bool after_key = false;
    int depth = 0;
    for (size_t at = 0; at < object.size; at++) {
        const char *here = object.start + at;
        if (*here == '"') {
            at = skip_string(object, at);
            size_t length = (size_t)(object.start + at - here) - 1;
            after_key = at < object.size && length == strlen(key) && !memcmp(here + 1, key, length);
        } else if (depth == 1 && *here == ':' && after_key) {
            value = here + 1;
        } else if (depth == 1 && value && (*here == ',' || *here == '}')) {
            return (Span){value, (size_t)(here - value)};
        } else {
            depth += (*here == '{' || *here == '[') - (*here == '}' || *here == ']');
        }
    }
    return (Span){"", 0};
}

json_t *span_parse(Span span)
{
    return json_loadb(span.start, span.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

json_t *message_refusing(json_t *id, json_t *refusal)
{
    json_t *code = json_object_get(refusal, "code");
    json_t *error = json_is_integer(code)
                        ? json_incref(refusal)
                        : json_pack("{s:i, s:s, s:{s:O?}}", "code", RPC_INTERNAL_ERROR, "message",
                                    json_get_string(refusal, "message") ?: "hutchd gave no reason",
                                    "data", "code", code);
    return json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", id, "error", error);
}

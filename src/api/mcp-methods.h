/* What MCP's methods answer, whatever carries them. */
#pragma once

#include "session/session.h"

#define MCP_STATELESS_VERSION "2026-07-28"

/* The revisions that begin with `initialize`, the newest first. */
extern const char *const mcp_handshake_versions[];

typedef enum {
    ERA_HANDSHAKE = 1 << 0,
    ERA_STATELESS = 1 << 1,
} McpEra;

typedef struct {
    Sessions *sessions;
    Caller *caller;
    json_t *params; /* may be NULL */
    Wait wait;
    bool by_stdio;
} McpQuestion;

typedef struct {
    const char *name;
    json_t *(*answer)(const McpQuestion *question, GError **error);
    unsigned eras;
    bool is_cacheable;
    const char *subject; /* the parameter, a string, that says what it is about; or NULL */
} McpMethod;

/* NULL if that era has none of this name. */
const McpMethod *mcp_method_find(const char *name, McpEra era);

/* The method's result, in the form of that era. */
json_t *mcp_answer(const McpMethod *method, McpEra era, const McpQuestion *question,
                   GError **error);

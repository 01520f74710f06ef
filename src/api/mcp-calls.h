/* The MCP calls under way that a later request may cancel. Safe between threads. */
#pragma once

#include <glib.h>

/* Zeroed, it is empty. */
typedef struct {
    GMutex mutex;
    GSList *running;
} McpCalls;

typedef struct McpCall McpCall;

/* `socket` is the one whose hang-up cancels the call. It stays open until mcp_call_end(). */
McpCall *mcp_call_begin(McpCalls *calls, const char *key, int socket);
void mcp_call_end(McpCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(McpCall, mcp_call_end)

/* Makes it seem to the calls with this key that their client has hung up. */
void mcp_calls_cancel(McpCalls *calls, const char *key);

#include "api/mcp-calls.h"

#include <sys/socket.h>

#include "base/lock.h"

struct McpCall {
    McpCalls *calls;
    char *key;
    int socket;
};

McpCall *mcp_call_begin(McpCalls *calls, const char *key, int socket)
{
    McpCall *call = g_new(McpCall, 1);
    *call = (McpCall){calls, g_strdup(key), socket};
    HOLD(&calls->mutex);
    calls->running = g_slist_prepend(calls->running, call);
    return call;
}

void mcp_call_end(McpCall *call)
{
    if (!call)
        return;
    HOLD(&call->calls->mutex);
    call->calls->running = g_slist_remove(call->calls->running, call);
    g_free(call->key);
    g_free(call);
}

void mcp_calls_cancel(McpCalls *calls, const char *key)
{
    HOLD(&calls->mutex);
    for (const GSList *link = calls->running; link; link = link->next) {
        const McpCall *call = link->data;
        if (g_str_equal(call->key, key))
            shutdown(call->socket, SHUT_RD);
    }
}

/* The REST API of docs/openapi.yaml. Its handlers only translate, to and from JSON. */
#pragma once

#include "access/listener.h"
#include "api/bay/bay.h"
#include "api/mcp-calls.h"
#include "plugin/plugins.h"
#include "session/session.h"

/* The server's context. */
typedef struct {
    Settings *settings;
    Store *store;
    Registry *registry;
    Preparer *preparer;
    Sessions *sessions;
    Audit *audit;
    Tokens *tokens;
    Listener *listener;
    Plugins *plugins;
    McpCalls mcp_calls;
    Runners *runners;
    BayStarts *bay_starts;
} Api;

extern const Route api_routes[];

/* MCP's streamable HTTP: a JSON-RPC message in each request, and JSON in answer. Nothing is kept of
 * a client, in either era. */

#include "api/handlers.h"
#include "api/mcp-methods.h"
#include "base/id.h"

#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"
#define VERSION_HEADER "MCP-Protocol-Version"
#define CLIENT_HEADER "Mcp-Session-Id"

enum {
    STATUS_ACCEPTED = 202,
    STATUS_BAD_REQUEST = 400,
    STATUS_NOT_FOUND = 404,
    STATUS_WRONG_METHOD = 405,
};

typedef enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
} RpcCode;

/* All of it is borrowed. */
typedef struct {
    Request *request;
    Caller *caller;
    json_t *id; /* NULL in a notification */
    const char *method;
    json_t *params;
} Message;

/* Takes over `data`, which may be NULL. */
static json_t *rpc_error(RpcCode code, const char *text, json_t *data)
{
    return json_pack("{s:i, s:o, s:o*}", "code", code, "message", json_from_text(text), "data",
                     data);
}

static json_t *rpc_error_from(const GError *error)
{
    ErrorKind kind = error_kind(error);
    return rpc_error(error_kind_status(kind) < 500 ? RPC_INVALID_PARAMS : RPC_INTERNAL_ERROR,
                     error->message, json_pack("{s:s}", "code", error_kind_name(kind)));
}

/* Takes over `value`. */
static bool reply(const Message *message, unsigned status, const char *key, json_t *value)
{
    return respond_json(
        message->request, status,
        json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", message->id, key, value));
}

static json_t *meta(const Message *message, const char *key)
{
    return json_object_get(json_object_get(message->params, "_meta"), key);
}

static McpEra era_of(const Message *message)
{
    const char *header = request_header(message->request, VERSION_HEADER);
    if (g_str_equal(message->method, "initialize"))
        return ERA_HANDSHAKE;
    bool is_stateless = meta(message, VERSION_KEY) ||
                        g_str_equal(message->method, "server/discover") ||
                        (header && !g_strv_contains(mcp_handshake_versions, header));
    return is_stateless ? ERA_STATELESS : ERA_HANDSHAKE;
}

static bool header_says(const Request *request, const char *name, const char *value)
{
    const char *header = request_header(request, name);
    if (!header || g_str_equal(header, value))
        return header != NULL;
    g_autofree char *base64 = g_base64_encode((const guchar *)value, strlen(value));
    g_autofree char *wrapped = g_strconcat("=?base64?", base64, "?=", NULL);
    return g_str_equal(header, wrapped);
}

static bool is_by_stdio(const Request *request)
{
    return header_says(request, "Hutch-Transport", "stdio");
}

/* Proxies may decide by these headers, so they must agree with the message. Stdio has none. */
static json_t *objection_to_headers(const Message *message, const McpMethod *method)
{
    const char *subject =
        method && method->subject ? json_get_string(message->params, method->subject) : NULL;
    const char *const mirrors[][2] = {
        {VERSION_HEADER, json_string_value(meta(message, VERSION_KEY))},
        {"Mcp-Method", message->method},
        {"Mcp-Name", subject},
    };
    if (is_by_stdio(message->request))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(mirrors); i++) {
        if (!mirrors[i][1] || header_says(message->request, mirrors[i][0], mirrors[i][1]))
            continue;
        g_autofree char *text = g_strdup_printf(
            "the header %s must say \"%.200s\", as the body does", mirrors[i][0], mirrors[i][1]);
        return rpc_error(RPC_HEADER_MISMATCH, text, NULL);
    }
    return NULL;
}

/* What is wrong with a request of the stateless era, or NULL. */
static json_t *objection_to(const Message *message, const McpMethod *method)
{
    json_t *version = meta(message, VERSION_KEY);
    if (!json_is_string(version) || !json_is_object(meta(message, CAPABILITIES_KEY)))
        return rpc_error(RPC_INVALID_PARAMS,
                         "params._meta needs " VERSION_KEY " and " CAPABILITIES_KEY, NULL);
    json_t *mismatch = objection_to_headers(message, method);
    if (mismatch || g_str_equal(json_string_value(version), MCP_STATELESS_VERSION))
        return mismatch;
    return rpc_error(
        RPC_UNSUPPORTED_VERSION,
        "this server speaks " MCP_STATELESS_VERSION ", and older revisions after `initialize`",
        json_pack("{s:[s], s:O}", "supported", MCP_STATELESS_VERSION, "requested", version));
}

/* A client of the handshake era cancels by a request's id, which is unique only to that client.
 * Telling such clients apart is all that their session ids are for. NULL if it has none. */
static char *key_of_call(const Message *message, const json_t *id)
{
    const char *client = request_header(message->request, CLIENT_HEADER);
    if (!client || !id)
        return NULL;
    g_autofree char *text = json_text(id);
    return digest_of(message->caller->principal.user, client, text, NULL);
}

static bool take_notification(const Message *message)
{
    Api *api = request_context(message->request);
    g_autofree char *key = key_of_call(message, json_object_get(message->params, "requestId"));
    if (key && g_str_equal(message->method, "notifications/cancelled"))
        mcp_calls_cancel(&api->mcp_calls, key);
    return respond_status(message->request, STATUS_ACCEPTED);
}

static bool answer(const Message *message, const McpMethod *method, McpEra era)
{
    Request *request = message->request;
    Api *api = request_context(request);
    McpQuestion question = {api->sessions, message->caller, message->params, request_wait(request),
                            is_by_stdio(request)};
    g_autofree char *key = key_of_call(message, message->id);
    G_GNUC_UNUSED g_autoptr(McpCall) call =
        key ? mcp_call_begin(&api->mcp_calls, key, question.wait.cancel_fd) : NULL;
    g_autoptr(GError) error = NULL;
    json_t *result = mcp_answer(method, era, &question, &error);
    if (result && g_str_equal(method->name, "initialize")) {
        g_autofree char *client = id_new();
        request_add_response_header(request, CLIENT_HEADER, client);
    }
    if (result)
        return reply(message, STATUS_OK, "result", result);
    if (error_kind(error) != ERROR_CANCELLED)
        return reply(message, STATUS_OK, "error", rpc_error_from(error));
    request_add_response_header(request, "Connection", "close");
    return respond_status(request, STATUS_ACCEPTED);
}

static bool take_request(const Message *message)
{
    McpEra era = era_of(message);
    const McpMethod *method = mcp_method_find(message->method, era);
    json_t *objection = era == ERA_STATELESS ? objection_to(message, method) : NULL;
    if (objection)
        return reply(message, STATUS_BAD_REQUEST, "error", objection);
    if (method)
        return answer(message, method, era);
    g_autofree char *text = g_strdup_printf("there is no method \"%.100s\"", message->method);
    /* To an older client, 404 means that its session has ended. */
    return reply(message, era == ERA_STATELESS ? STATUS_NOT_FOUND : STATUS_OK, "error",
                 rpc_error(RPC_NO_SUCH_METHOD, text, NULL));
}

static bool read_message(json_t *body, Message *message)
{
    json_t *id = json_object_get(body, "id");
    message->id = json_is_string(id) || json_is_integer(id) ? id : NULL;
    message->method = json_get_string(body, "method");
    message->params = json_object_get(body, "params");
    return g_strcmp0(json_get_string(body, "jsonrpc"), "2.0") == 0 && message->method &&
           message->id == id &&
           (!message->params || json_is_null(message->params) || json_is_object(message->params));
}

bool post_mcp(Request *request, GError **error)
{
    g_auto(Caller) caller = {0};
    if (!requested_caller(request, &caller, error))
        return false;
    Message message = {request, &caller};
    g_autoptr(GError) problem = NULL;
    json_auto_t *body = request_body(request, &problem);
    if (body && read_message(body, &message))
        return message.id ? take_request(&message) : take_notification(&message);
    return reply(&message, STATUS_BAD_REQUEST, "error",
                 problem ? rpc_error(RPC_PARSE_ERROR, problem->message, NULL)
                         : rpc_error(RPC_INVALID_REQUEST,
                                     "expected a request or a notification of JSON-RPC 2.0", NULL));
}

/* Older clients ask for a stream, and end their sessions. Any other status is a fault to them. */
bool decline_mcp(Request *request, GError **error)
{
    g_auto(Caller) caller = {0};
    if (!requested_caller(request, &caller, error))
        return false;
    request_add_response_header(request, "Allow", "POST");
    return respond_json(request, STATUS_WRONG_METHOD,
                        json_pack("{s:{s:s, s:s}}", "error", "code",
                                  error_kind_name(ERROR_NOT_FOUND), "message",
                                  "/mcp takes only POST: it is MCP's streamable HTTP, not SSE"));
}

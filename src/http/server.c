#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "http/internal.h"
#include "wire/fd.h"

enum {
    CONNECTIONS_MAX = 16384,
    EXPOSED_CONNECTIONS_MAX = 4096,
    STRANGERS_MAX = 256,
    STRANGER_SILENCE_SECONDS = 10,
    STRANGER_BODY_SIZE_MAX = 4096,
    AUDITED_PATH_MAX = 200,
    CONNECTION_MEMORY = 128 << 10, /* holds the headers, and each piece of a stream */
    LINGER_MS = 2000,
    LINGER_SIZE = 16 << 20,
};

static const Field no_fields[] = {{0}};

typedef struct {
    const char *start;
    size_t length;
} Segment;

static bool match(const Route *route, const char *path, Segment *segments)
{
    const char *pattern = route->path;
    while (*pattern) {
        size_t length =
            *pattern == '{' ? strcspn(path, route->flags & TAKES_SUBPATH ? "" : "/") : 0;
        if (length) {
            *segments++ = (Segment){path, length};
            path += length;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*path;
}

static bool take_route(Request *request, const Route *route, const Segment *segments,
                       GError **error)
{
    request->route = route;
    for (size_t i = 0; i < SEGMENTS_MAX && segments[i].start; i++)
        if (!(request->segments[i] = unescape(segments[i].start, segments[i].length, error)))
            return false;
    return true;
}

static const ForeignApi *foreign_api_of(const Request *request)
{
    const ForeignApi *api = request->server->options.foreign;
    return api && g_str_has_prefix(request->path, api->prefix) ? api : NULL;
}

static bool find_route(Request *request, const char *method, const char *path, GError **error)
{
    g_autoptr(GString) others = g_string_new(NULL);
    const ForeignApi *foreign = foreign_api_of(request);
    const Route *routes = foreign ? foreign->routes : request->server->options.routes;
    for (const Route *route = routes; route->method; route++) {
        Segment segments[SEGMENTS_MAX] = {0};
        if (!match(route, path, segments))
            continue;
        if (g_str_equal(route->method, method))
            return take_route(request, route, segments, error);
        g_string_append_printf(others, others->len ? ", %s" : "%s", route->method);
    }
    if (others->len)
        return fail(error, ERROR_NOT_FOUND, "%s does not take %s; it takes %s", path, method,
                    others->str);
    return fail(error, ERROR_NOT_FOUND, "there is no route %s; GET /v1 lists them", path);
}

bool request_is_for_anyone(const Request *request)
{
    return request->route && (request->route->flags & FOR_ANYONE);
}

static bool check_size(const Request *request, uint64_t size, GError **error)
{
    if (request_is_for_anyone(request) && size > STRANGER_BODY_SIZE_MAX)
        return fail(error, ERROR_TOO_LARGE, "this route's body takes at most %d bytes",
                    STRANGER_BODY_SIZE_MAX);
    unsigned most = request->route->flags & TAKES_LARGE_BODY ? LARGE_BODY_SIZE_MAX : BODY_SIZE_MAX;
    return size <= most ||
           fail(error, ERROR_TOO_LARGE,
                "a request's body takes at most %u MiB; send more as a file or a stream",
                most >> 20);
}

bool admit_socket_owner(Request *request, Principal *principal, GError **error)
{
    return principal_of_socket(request->transport.fd, principal, error);
}

static bool check_caller(const Request *request, GError **error)
{
    const Route *route = request->route;
    return (route->flags & (FOR_USERS | FOR_ANYONE)) ||
           principal_is_operator(&request->principal) ||
           fail(error, ERROR_FORBIDDEN, "%s %s needs the operator's token", route->method,
                route->path);
}

static bool admit(Request *request, GError **error)
{
    const Server *server = request->server;
    if (!server->options.admit(request, &request->principal, error))
        return false;
    if (server->options.meets_strangers && !request_is_for_anyone(request) &&
        connections_trust(server->connections, request->transport.fd))
        MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    return true;
}

/* Decides all that the headers can. The route says who may come in, but only those who may are
 * told that there is none. */
static bool begin(Request *request, GError **error)
{
    g_autoptr(GError) lost = NULL;
    find_route(request, request->method, request->path, &lost);
    if (!admit(request, error))
        return false;
    if (lost) {
        g_propagate_error(error, g_steal_pointer(&lost));
        return false;
    }
    if (!check_caller(request, error) || !((request->route->flags & TAKES_QUERY) ||
                                           request_read_query(request, no_fields, NULL, error)))
        return false;
    if (request->route->flags & TAKES_STREAM)
        return request->route->handler(request, error);
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return !length || check_size(request, g_ascii_strtoull(length, NULL, 10), error);
}

static bool take_body(Request *request, const char *data, size_t size, GError **error)
{
    if (request->sink.write)
        return request->sink.write(request->sink.target, data, size, error);
    if (!request->body)
        request->body = g_string_sized_new(size);
    g_string_append_len(request->body, data, (gssize)size);
    return check_size(request, request->body->len, error);
}

static bool finish(Request *request, GError **error)
{
    if (request->sink.finish)
        return request->sink.finish(request->sink.target, error) &&
               (request->response || respond_nothing(request));
    return ((request->route->flags & TAKES_BODY) ||
            request_read_body(request, no_fields, NULL, error)) &&
           request->route->handler(request, error);
}

/* To a user, what is another's is "not found", and a full budget is no 403 either. */
static void audit_failure(const Request *request, const GError *error)
{
    unsigned status = error_kind_status(error_kind(error));
    bool is_refusal = status == MHD_HTTP_UNAUTHORIZED || status == MHD_HTTP_FORBIDDEN;
    if (!is_refusal && !*request->principal.user)
        return;
    g_autofree char *line =
        g_strdup_printf("%.20s %.*s", request->method, AUDITED_PATH_MAX, request->path);
    audit_record(request->server->options.audit, &request->principal,
                 json_pack("{s:s, s:o, s:i, s:s, s:o}", "event", "request", "request",
                           json_from_text(line), "status", status, "outcome",
                           is_refusal ? "refused" : "failed", "error", json_from_error(error)));
}

static json_t *report(const Request *request, const GError *error, unsigned *status)
{
    if (request->server->options.audit && !request->audits_itself)
        audit_failure(request, error);
    if (error_kind(error) == ERROR_INTERNAL)
        g_warning("%s", error->message);
    const ForeignApi *foreign = foreign_api_of(request);
    *status = error_kind_status(error_kind(error));
    return foreign ? foreign->describe_error(error, request->route != NULL, status)
                   : json_pack("{s:o}", "error", json_from_error(error));
}

static enum MHD_Result answer(Request *request)
{
    g_autoptr(GError) error = NULL;
    if (!finish(request, &error)) {
        if (!error)
            error_set(&error, ERROR_INTERNAL, "the answer could not be written as JSON");
        unsigned status = 0;
        json_t *body = report(request, error, &status);
        respond_json(request, status, body);
    }
    const GPtrArray *headers = request->headers;
    for (unsigned i = 0; headers && i < headers->len; i += 2)
        MHD_add_response_header(request->response, headers->pdata[i], headers->pdata[i + 1]);
    return MHD_queue_response(request->connection, request->status, request->response);
}

/* Many clients read only once they have sent all, and lose the answer if their sending fails. */
static void linger(int socket, Wait wait)
{
    char scrap[16 << 10];
    ssize_t got = 0;
    shutdown(socket, SHUT_WR);
    for (size_t total = 0; total < LINGER_SIZE; total += (size_t)got)
        if ((got = fd_read(socket, scrap, sizeof scrap, wait)) <= 0)
            return;
}

static void release_sink(Request *request)
{
    if (request->sink.release)
        request->sink.release(request->sink.target);
    request->sink = (BodySink){0};
}

static bool send_all(Transport transport, const GString *text, Wait wait)
{
    for (size_t sent = 0; sent < text->len;) {
        ssize_t put = transport_send(transport, text->str + sent, text->len - sent);
        if (put < 0 && (errno != EAGAIN || !wait_for(wait, transport.fd, POLLOUT)))
            return false;
        sent += (size_t)MAX(put, 0);
    }
    return true;
}

/* Answers before the body has ended, which it may never do, and hangs up. libmicrohttpd takes no
 * response in the middle of a body, so this one goes past it. */
static enum MHD_Result refuse(Request *request, const GError *error)
{
    unsigned status = 0;
    json_auto_t *object = report(request, error, &status);
    g_autofree char *body = json_text(object);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "HTTP/1.1 %u %s\r\n", status, MHD_get_reason_phrase_for(status));
    for (unsigned i = 0; request->headers && i < request->headers->len; i++)
        g_string_append_printf(text, i % 2 ? "%s\r\n" : "%s: ", (char *)request->headers->pdata[i]);
    g_string_append_printf(
        text,
        "Connection: close\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
        strlen(body), body);
    Wait wait = wait_at_most(WAIT_FOREVER, LINGER_MS);
    release_sink(request);
    if (send_all(request->transport, text, wait))
        linger(request->transport.fd, wait);
    return MHD_NO;
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static Transport transport_of(const Server *server, struct MHD_Connection *connection)
{
    Transport transport = {socket_of(connection)};
    if (server->options.tls_key)
        transport.tls =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    return transport;
}

/* Called once for the headers, then for each piece of the body, and once at its end. */
static enum MHD_Result serve(void *server, struct MHD_Connection *connection, const char *path,
                             const char *method, G_GNUC_UNUSED const char *version,
                             const char *data, size_t *size, void **state)
{
    g_autoptr(GError) error = NULL;
    Request *request = *state;
    if (!request) {
        request = *state = g_new(Request, 1);
        *request = (Request){server, connection, transport_of(server, connection), method, path};
        return begin(request, &error) ? MHD_YES : refuse(request, error);
    }
    if (!*size)
        return answer(request);
    bool taken = take_body(request, data, *size, &error);
    *size = 0;
    return taken ? MHD_YES : refuse(request, error);
}

static void release(G_GNUC_UNUSED void *server, G_GNUC_UNUSED struct MHD_Connection *connection,
                    void **state, G_GNUC_UNUSED enum MHD_RequestTerminationCode code)
{
    Request *request = g_steal_pointer(state);
    if (!request)
        return;
    g_clear_pointer(&request->response, MHD_destroy_response);
    release_sink(request);
    if (request->afterwards)
        request->afterwards(request->leftover);
    if (request->body)
        g_string_free(request->body, true);
    g_clear_pointer(&request->headers, g_ptr_array_unref);
    for (size_t i = 0; i < SEGMENTS_MAX; i++)
        g_free(request->segments[i]);
    g_free(request);
}

/* A connection counts as closed once its thread has been joined. */
static void track(void *pointer, struct MHD_Connection *connection, G_GNUC_UNUSED void **state,
                  enum MHD_ConnectionNotificationCode code)
{
    Server *server = pointer;
    int socket = socket_of(connection);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        connections_add(server->connections, socket);
        return;
    }
    if (server->options.closed)
        server->options.closed(server->options.gate, socket);
    connections_remove(server->connections, socket);
}

/* Left to libmicrohttpd, a %2F in a name would part segments, and a %00 would end the path. */
static size_t keep_escapes(G_GNUC_UNUSED void *nothing,
                           G_GNUC_UNUSED struct MHD_Connection *connection, char *text)
{
    return strlen(text);
}

Server *server_start(int listener, ServerOptions options, GError **error)
{
    Server *server = g_new(Server, 1);
    *server = (Server){.options = options,
                       .connections = connections_new(options.meets_strangers ? STRANGERS_MAX : 0)};
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                           MHD_ALLOW_UPGRADE | MHD_USE_SUPPRESS_DATE_NO_CLOCK |
                           (options.tls_key ? MHD_USE_TLS : 0);
    struct MHD_OptionItem items[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)track, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)release},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes},
        {MHD_OPTION_CONNECTION_LIMIT,
         options.meets_strangers ? EXPOSED_CONNECTIONS_MAX : CONNECTIONS_MAX},
        {MHD_OPTION_CONNECTION_TIMEOUT, options.meets_strangers ? STRANGER_SILENCE_SECONDS : 0},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, true},
        {options.tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)options.tls_key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options.tls_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, serve, server, MHD_OPTION_ARRAY, items,
                                      MHD_OPTION_END);
    if (server->daemon)
        return server;
    error_set_errno(error, "cannot start the HTTP server");
    server_stop(server);
    return NULL;
}

void server_stop(Server *server)
{
    if (!server)
        return;
    /* MHD_stop_daemon() neither ends an upgraded connection nor waits for its thread. */
    connections_end(server->connections);
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    connections_free(server->connections);
    g_free(server);
}

#include <sys/socket.h>

#include "http/internal.h"

enum {
    CONNECTIONS_MAX = 16384,
    CONNECTION_MEMORY = 128 << 10, /* holds the headers, and each piece of a stream */
};

/* Sets `segments` as far as it gets. */
static bool match(const char *pattern, const char *path, char **segments)
{
    while (*pattern) {
        size_t length = *pattern == '{' ? strcspn(path, "/") : 0;
        if (length) {
            g_free(*segments);
            *segments++ = g_strndup(path, length);
            path += length;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*path;
}

static bool route(Request *request, const char *method, const char *path, GError **error)
{
    const char *other_method = NULL;
    for (const Route *candidate = request->server->routes; candidate->method; candidate++) {
        if (!match(candidate->path, path, request->segments))
            continue;
        if (g_str_equal(candidate->method, method)) {
            request->route = candidate;
            return true;
        }
        other_method = candidate->method;
    }
    if (other_method)
        return fail(error, ERROR_NOT_FOUND, "%s does not take %s; it takes %s", path, method,
                    other_method);
    return fail(error, ERROR_NOT_FOUND, "there is no route %s; GET /v1 lists them", path);
}

static bool fail_too_large(GError **error)
{
    return fail(error, ERROR_TOO_LARGE,
                "a request's body takes at most 4 MiB; send more as a file or a stream");
}

/* Decides all that the headers can. */
static bool begin(Request *request, const char *method, const char *path, GError **error)
{
    static const Field no_fields[] = {{0}};
    if (!principal_of_socket(request->socket, &request->principal, error) ||
        !route(request, method, path, error) ||
        !((request->route->flags & TAKES_QUERY) ||
          request_read_query(request, no_fields, NULL, error)))
        return false;
    if (request->route->flags & TAKES_STREAM)
        return request->route->handler(request, error);
    const char *length = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND,
                                                     MHD_HTTP_HEADER_CONTENT_LENGTH);
    return !length || g_ascii_strtoull(length, NULL, 10) <= BODY_SIZE_MAX || fail_too_large(error);
}

static bool take_body(Request *request, const char *data, size_t size, GError **error)
{
    if (request->sink.write)
        return request->sink.write(request->sink.target, data, size, error);
    if (!request->body)
        request->body = g_string_sized_new(size);
    g_string_append_len(request->body, data, (gssize)size);
    return request->body->len <= BODY_SIZE_MAX || fail_too_large(error);
}

static bool finish(Request *request, GError **error)
{
    if (request->sink.finish)
        return request->sink.finish(request->sink.target, error) && respond_nothing(request);
    return request->route->handler(request, error);
}

static enum MHD_Result send_response(Request *request)
{
    if (!request->response && !request->failure)
        error_set(&request->failure, ERROR_INTERNAL, "the answer could not be written as JSON");
    if (request->failure) {
        ErrorKind kind = error_kind(request->failure);
        if (kind == ERROR_INTERNAL)
            g_warning("%s", request->failure->message);
        respond_json(request, error_kind_status(kind),
                     json_pack("{s:o}", "error", error_to_json(request->failure)));
    }
    return MHD_queue_response(request->connection, request->status, request->response);
}

/* Called once for the headers, then for each piece of the body, and once at its end. A response
 * can only be given at the first call or the last. */
static enum MHD_Result serve(void *server, struct MHD_Connection *connection, const char *path,
                             const char *method, G_GNUC_UNUSED const char *version,
                             const char *data, size_t *size, void **state)
{
    Request *request = *state;
    if (!request) {
        request = *state = g_new(Request, 1);
        *request = (Request){
            server, connection,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
        return begin(request, method, path, &request->failure) ? MHD_YES : send_response(request);
    }
    if (*size) {
        if (!request->failure)
            take_body(request, data, *size, &request->failure);
        *size = 0;
        return MHD_YES;
    }
    if (!request->failure)
        finish(request, &request->failure);
    return send_response(request);
}

static void release(G_GNUC_UNUSED void *server, G_GNUC_UNUSED struct MHD_Connection *connection,
                    void **state, G_GNUC_UNUSED enum MHD_RequestTerminationCode code)
{
    Request *request = g_steal_pointer(state);
    if (!request)
        return;
    g_clear_pointer(&request->response, MHD_destroy_response);
    if (request->sink.release)
        request->sink.release(request->sink.target);
    if (request->afterwards)
        request->afterwards(request->leftover);
    if (request->body)
        g_string_free(request->body, true);
    for (size_t i = 0; i < SEGMENTS_MAX; i++)
        g_free(request->segments[i]);
    g_clear_error(&request->failure);
    g_free(request);
}

Server *server_start(int listener, const Route *routes, void *context, GError **error)
{
    Server *server = g_new(Server, 1);
    *server =
        (Server){.routes = routes, .context = context, .upgraded = g_hash_table_new(NULL, NULL)};
    server->daemon = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                                          MHD_ALLOW_UPGRADE | MHD_USE_SUPPRESS_DATE_NO_CLOCK,
                                      0, NULL, NULL, serve, server, MHD_OPTION_LISTEN_SOCKET,
                                      listener, MHD_OPTION_NOTIFY_COMPLETED, release, server,
                                      MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                                      MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
                                      MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    if (server->daemon)
        return server;
    error_set_errno(error, "cannot start the HTTP server");
    server_stop(server);
    return NULL;
}

static void end_upgraded(Server *server)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->mutex);
    server->stopping = true;
    GHashTableIter sockets;
    g_hash_table_iter_init(&sockets, server->upgraded);
    for (void *socket; g_hash_table_iter_next(&sockets, &socket, NULL);)
        shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
    while (g_hash_table_size(server->upgraded))
        g_cond_wait(&server->none_upgraded, &server->mutex);
}

void server_stop(Server *server)
{
    if (!server)
        return;
    end_upgraded(server);
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    g_hash_table_unref(server->upgraded);
    g_free(server);
}

#include "http/internal.h"
#include "wire/fd.h"

enum {
    STREAM_BLOCK_SIZE = 128 << 10
};

void *request_context(const Request *request)
{
    return request->server->options.context;
}

void *request_gate(const Request *request)
{
    return request->server->options.gate;
}

int request_socket(const Request *request)
{
    return request->transport.fd;
}

void request_take_over_audit(Request *request)
{
    request->audits_itself = true;
}

const Principal *request_principal(const Request *request)
{
    return &request->principal;
}

Wait request_wait(const Request *request)
{
    return (Wait){NO_DEADLINE, request->transport.fd};
}

const char *request_segment(const Request *request, unsigned index)
{
    return request->segments[index];
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

json_t *request_body(const Request *request, GError **error)
{
    const GString *body = request->body;
    json_t *object = body ? json_parse_object(body->str, body->len, error) : json_object();
    if (!object)
        g_prefix_error(error, "the request's body: ");
    return object;
}

bool request_read_body(const Request *request, const Field *fields, void *target, GError **error)
{
    json_auto_t *object = request_body(request, error);
    return object && fields_read(fields, object, target, error);
}

char *unescape(const char *text, size_t size, GError **error)
{
    g_autofree char *plain = g_strndup(text, size);
    size_t length = MHD_http_unescape(plain);
    if (length != strlen(plain))
        return fail_null(error, ERROR_INVALID, "a NUL character cannot stand in \"%.*s\"",
                         (int)size, text);
    return g_steal_pointer(&plain);
}

typedef struct {
    json_t *object;
    GError *error;
} Query;

static bool add_parameter(json_t *object, const char *escaped_key, const char *escaped_value,
                          GError **error)
{
    g_autofree char *key = unescape(escaped_key, strlen(escaped_key), error);
    g_autofree char *value = key ? unescape(escaped_value, strlen(escaped_value), error) : NULL;
    if (!value)
        return false;
    if (json_object_get(object, key))
        return fail(error, ERROR_INVALID, "\"%s\" is given twice", key);
    /* A path in a sandbox need not be UTF-8. */
    json_object_set_new_nocheck(object, key, json_string_nocheck(value));
    return true;
}

static enum MHD_Result on_parameter(void *pointer, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                    const char *key, const char *value)
{
    Query *query = pointer;
    return add_parameter(query->object, key, value ? value : "", &query->error) ? MHD_YES : MHD_NO;
}

bool request_read_query(const Request *request, const Field *fields, void *target, GError **error)
{
    json_auto_t *object = json_object();
    Query query = {object};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, on_parameter, &query);
    if (!query.error && fields_read(fields, object, target, &query.error))
        return true;
    g_propagate_prefixed_error(error, query.error, "the request's query: ");
    return false;
}

bool read_query_bool(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    static const char *const names[] = {"false", "true", "0", "1", NULL};
    int index = 0;
    bool known = read_choice(&(Field){.choices = names}, value, &index, error);
    *(bool *)member = index % 2;
    return known;
}

bool read_query_count(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    return g_ascii_string_to_unsigned(json_string_value(value), 10, 0, INT64_MAX, member, NULL) ||
           fail(error, ERROR_INVALID, "\"%s\" is not a whole number from 0 up",
                json_string_value(value));
}

bool request_receive(Request *request, BodySink sink)
{
    request->sink = sink;
    return true;
}

void request_afterwards(Request *request, GDestroyNotify function, void *data)
{
    request->afterwards = function;
    request->leftover = data;
}

void request_add_response_header(Request *request, const char *name, const char *value)
{
    if (!request->headers)
        request->headers = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(request->headers, g_strdup(name));
    g_ptr_array_add(request->headers, g_strdelimit(g_strdup(value), "\r\n", ' '));
}

bool respond(Request *request, unsigned status, struct MHD_Response *response)
{
    request->status = status;
    request->response = response;
    return true;
}

bool respond_json(Request *request, unsigned status, json_t *value)
{
    if (!value)
        return false;
    char *text = json_text(value);
    json_decref(value);
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(strlen(text), text, g_free);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    return respond(request, status, response);
}

bool respond_status(Request *request, unsigned status)
{
    return respond(request, status,
                   MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

bool respond_nothing(Request *request)
{
    return respond_status(request, MHD_HTTP_NO_CONTENT);
}

bool respond_bytes(Request *request, const char *content_type, GBytes *bytes)
{
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    /* With the usual buffer, the two ends would wake each other dozens of times for a picture. */
    setsockopt(request->transport.fd, SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
    request_add_response_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    return respond(request, MHD_HTTP_OK,
                   MHD_create_response_from_buffer_with_free_callback_cls(
                       size, (void *)data, (GDestroyNotify)g_bytes_unref, g_bytes_ref(bytes)));
}

static ssize_t read_source(void *pointer, G_GNUC_UNUSED uint64_t position, char *data, size_t size)
{
    const BodySource *source = pointer;
    ssize_t got = source->read(source->source, data, size);
    return got > 0    ? got
           : got == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                      : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void release_source(void *pointer)
{
    BodySource *source = pointer;
    source->release(source->source);
    g_free(source);
}

bool respond_stream(Request *request, const char *content_type, BodySource source)
{
    socket_widen(request->transport.fd);
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_SIZE, read_source,
                                          g_memdup2(&source, sizeof source), release_source);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    return respond(request, MHD_HTTP_OK, response);
}

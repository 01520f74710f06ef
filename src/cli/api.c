#include "cli/api.h"

#include <errno.h>

#include "base/paths.h"
#include "cli/daemon.h"

enum {
    READ_SIZE = 64 << 10
};

static char *format_request(const char *format, va_list arguments)
{
    GString *request = g_string_new(NULL);
    for (const char *mark; (mark = strstr(format, "%s")); format = mark + 2) {
        g_string_append_len(request, format, mark - format);
        g_string_append_uri_escaped(request, va_arg(arguments, const char *), NULL, false);
    }
    return g_string_free(g_string_append(request, format), false);
}

char *api_request(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *request = format_request(format, arguments);
    va_end(arguments);
    return request;
}

bool fail_as_told(const json_t *answer, GError **error)
{
    const json_t *told = json_object_get(answer, "error");
    const char *message = json_get_string(told, "message") ?: "hutchd failed and gave no reason";
    if (g_str_has_prefix(message, "there is no route "))
        message =
            "the hutchd that runs is older than this hutch; `hutch shutdown` ends it, and the "
            "next command starts the new one";
    return fail(error, error_kind_from_name(json_get_string(told, "code")), "%s", message);
}

bool fail_connection(GError **error)
{
    if (errno != ECONNRESET && errno != EPIPE)
        return fail_errno(error, "cannot talk to hutchd");
    g_autofree char *home = path_of_home();
    return fail(error, ERROR_INTERNAL, "hutchd hung up before it had finished; see %s/%s", home,
                DAEMON_LOG);
}

bool api_read_bytes(Http *http, Buffer *body, GError **error)
{
    for (ssize_t got = 1; got > 0; body->length += (size_t)got) {
        uint8_t *place = buffer_reserve(body, READ_SIZE);
        got = place ? http_read(http, place, READ_SIZE) : -1;
        if (got < 0)
            return fail_connection(error);
    }
    return true;
}

json_t *api_read(Http *http, GError **error)
{
    auto_buffer body = {0};
    if (!api_read_bytes(http, &body, error))
        return NULL;
    if (body.length == 0)
        return json_object();
    json_t *object = json_parse_object((const char *)body.data, body.length, NULL);
    return object
               ?: fail_null(error, ERROR_INTERNAL, "hutchd's answer (status %u) is not JSON",
                            http->status);
}

bool api_send(Http *http, const char *request, const char *headers, const Buffer *after,
              GError **error)
{
    /* Most likely a path in the wrong place. Only a session's id may be any text. */
    if (g_strstr_len(request, (gssize)strcspn(request, "?"), "%2F") &&
        !strstr(request, " /v1/sessions/"))
        return fail(error, ERROR_INVALID, "an id or a name cannot have a slash in it");
    if (http->fd < 0 && (http->fd = daemon_connect(true, error)) < 0)
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", request, headers);
    if (after)
        g_string_append_len(text, (const char *)after->data, (gssize)after->length);
    /* A server that stops listening has its reason in the answer. */
    return http_send(http, text->str, text->len) || errno == EPIPE || fail_connection(error);
}

bool api_await_answer(Http *http, GError **error)
{
    if (!http_receive_head(http))
        return fail_connection(error);
    if (http->status < 300)
        return true;
    json_auto_t *answer = api_read(http, error);
    return answer && fail_as_told(answer, error);
}

bool api_open(Http *http, const char *request, const json_t *body, GError **error)
{
    g_autofree char *text = body ? json_text(body) : g_strdup("");
    Buffer content = {.data = (uint8_t *)text, .length = strlen(text)};
    g_autofree char *headers =
        g_strdup_printf("%sContent-Length: %zu\r\n",
                        body ? "Content-Type: application/json\r\n" : "", content.length);
    return api_send(http, request, headers, &content, error) && api_await_answer(http, error);
}

static json_t *call(const json_t *body, GError **error, const char *format, va_list arguments)
{
    g_autofree char *request = format_request(format, arguments);
    auto_http http = HTTP_CLOSED;
    return api_open(&http, request, body, error) ? api_read(&http, error) : NULL;
}

json_t *api_call(const json_t *body, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *answer = call(body, error, format, arguments);
    va_end(arguments);
    return answer;
}

bool api_do(const json_t *body, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_auto_t *answer = call(body, error, format, arguments);
    va_end(arguments);
    return answer != NULL;
}

#include "runner/dial.h"

#include <errno.h>

#include "base/id.h"
#include "runner/transfer.h"
#include "wire/fd.h"

enum {
    HANDSHAKE_MS = 30000,
    HEAD_SIZE_MAX = 16 << 10,
};

GUri *dial_address(const char *text, const char *user, GError **error)
{
    g_autofree char *whole = g_strconcat(strstr(text, "://") ? "" : "ws://", text, NULL);
    g_autoptr(GUri) uri =
        strpbrk(whole, " \t\r\n") ? NULL : g_uri_parse(whole, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    bool is_secure = g_str_equal(scheme, "wss") || g_str_equal(scheme, "https");
    if (!(is_secure || g_str_equal(scheme, "ws") || g_str_equal(scheme, "http")) ||
        !g_uri_get_host(uri) || !*g_uri_get_host(uri) || g_uri_get_userinfo(uri))
        return fail_null(error, ERROR_INVALID,
                         "--server: \"%s\" is not ws://HOST:PORT or wss://HOST", text);
    const char *path = g_uri_get_path(uri);
    g_autofree char *escaped = g_uri_escape_string(user, NULL, false);
    g_autofree char *usual = g_strconcat("/ws/", escaped, NULL);
    return g_uri_build(G_URI_FLAGS_ENCODED, is_secure ? "wss" : "ws", NULL, g_uri_get_host(uri),
                       g_uri_get_port(uri), strlen(path) > 1 ? path : usual, g_uri_get_query(uri),
                       NULL);
}

static ssize_t result_of(CURLcode code, size_t size)
{
    errno = code == CURLE_AGAIN ? EAGAIN : ECONNRESET;
    return code == CURLE_OK ? (ssize_t)size : -1;
}

static ssize_t receive(void *curl, void *data, size_t size)
{
    CURLcode code = curl_easy_recv(curl, data, size, &size);
    return result_of(code, size);
}

static ssize_t transmit(void *curl, const void *data, size_t size)
{
    CURLcode code = curl_easy_send(curl, data, size, &size);
    return result_of(code, size);
}

static bool send_all(const Carrier *carrier, const char *text, Wait wait)
{
    while (*text) {
        ssize_t put = transmit(carrier->context, text, strlen(text));
        if (put < 0 && (errno != EAGAIN || !wait_for(wait, carrier->fd, POLLOUT)))
            return false;
        text += MAX(put, 0);
    }
    return true;
}

/* A byte at a time, since frames may follow at once. */
static bool receive_head(const Carrier *carrier, GString *head, Wait wait)
{
    while (!g_str_has_suffix(head->str, "\r\n\r\n")) {
        char byte = 0;
        ssize_t got = receive(carrier->context, &byte, 1);
        if (got > 0)
            g_string_append_c(head, byte);
        if (got == 0 || head->len > HEAD_SIZE_MAX)
            return fail_with(got ? EPROTO : ECONNRESET);
        if (got < 0 && (errno != EAGAIN || !wait_for(wait, carrier->fd, POLLIN)))
            return false;
    }
    return true;
}

static bool shake_hands(const Carrier *carrier, GUri *address, const char *origin, Wait wait,
                        GError **error)
{
    g_autofree char *nonce = id_new();
    g_autofree char *key = g_base64_encode((const uint8_t *)nonce, strlen(nonce));
    const char *query = g_uri_get_query(address);
    g_autofree char *request = g_strdup_printf(
        "GET %s%s%s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Version: 13\r\n\r\n",
        g_uri_get_path(address), query ? "?" : "", query ?: "", strstr(origin, "://") + 3, key);
    g_autoptr(GString) head = g_string_new(NULL);
    if (!send_all(carrier, request, wait) || !receive_head(carrier, head, wait))
        return fail_errno(error, "it opened no WebSocket");
    g_autofree char *answer = websocket_answer_key(key);
    return (g_str_has_prefix(head->str, "HTTP/1.1 101") && strstr(head->str, answer)) ||
           fail(error, ERROR_SETUP, "it answered \"%.*s\"; is that its sandbox.ws_port?",
                (int)MIN(strcspn(head->str, "\r"), 100), head->str);
}

bool dial(GUri *address, WebSocketSession *session, void *subject, Wait wait, GError **error)
{
    bool is_secure = g_str_equal(g_uri_get_scheme(address), "wss");
    g_autofree char *origin =
        g_uri_join(G_URI_FLAGS_ENCODED, is_secure ? "https" : "http", NULL, g_uri_get_host(address),
                   g_uri_get_port(address), "", NULL, NULL);
    g_autoptr(CURL) curl = transfer_new(origin);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    wait = wait_at_most(wait, HANDSHAKE_MS);
    Carrier carrier = {-1, receive, transmit, curl};
    if (!transfer_run(curl, wait, error))
        return false;
    curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &carrier.fd);
    if (!shake_hands(&carrier, address, origin, wait, error))
        return false;
    websocket_run_client(carrier, session, subject);
    return true;
}

#include "image/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include "image/reference.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

void url_clear(Url *url)
{
    g_free(url->text);
    g_free(url->host);
    *url = (Url){0};
}

/* NULL if the URL lacks it. */
static char *get_part(CURLU *parsed, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(parsed, which, &part, CURLU_NO_DEFAULT_PORT);
    char *lower = part ? g_ascii_strdown(part, -1) : NULL;
    curl_free(part);
    return lower;
}

/* libcurl resolves "localhost" and the names below it by itself. */
static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return g_str_equal(host, "[::1]") || g_str_equal(host, "localhost") ||
           g_str_has_suffix(host, ".localhost");
}

bool url_parse(const char *text, Url *url, GError **error)
{
    g_autoptr(CURLU) parsed = curl_url();
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, text, CURLU_DISALLOW_USER);
    if (code == CURLUE_USER_NOT_ALLOWED)
        return fail(error, ERROR_INVALID, "a URL that holds a login");
    g_autofree char *scheme = get_part(parsed, CURLUPART_SCHEME);
    g_autofree char *host = get_part(parsed, CURLUPART_HOST);
    g_autofree char *port = get_part(parsed, CURLUPART_PORT);
    bool is_https = g_strcmp0(scheme, "https") == 0;
    if (code != CURLUE_OK || !host || !(is_https || g_strcmp0(scheme, "http") == 0))
        return fail(error, ERROR_INVALID, "something that is no http:// or https:// URL");
    url_clear(url);
    *url = (Url){g_strdup(text), g_strconcat(host, port ? ":" : NULL, port, NULL), is_https,
                 is_loopback(host)};
    return true;
}

bool url_same_origin(const Url *a, const Url *b)
{
    return a->is_https == b->is_https && g_str_equal(a->host, b->host);
}

bool url_is_trusted(const Url *url, char *const *insecure)
{
    g_autofree char *with_port = g_strconcat(url->host, ":80", NULL);
    for (; insecure && *insecure; insecure++) {
        g_autofree char *registry = reference_registry(*insecure);
        if (g_str_equal(registry, url->host) || g_str_equal(registry, with_port))
            return true;
    }
    return url->is_https || url->is_loopback;
}

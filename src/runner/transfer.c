#include "runner/transfer.h"

#include "base/paths.h"

enum {
    CONNECT_SECONDS = 15
};

CURL *transfer_new(const char *url)
{
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    /* A proxy's loopback is not ours, and it would see the token or the key. */
    if (host && g_strv_contains((const char *[]){"localhost", "127.0.0.1", "::1", NULL}, host))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    const char *authorities = path_of_authorities();
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    return curl;
}

static int is_over(void *wait, G_GNUC_UNUSED curl_off_t to_get, G_GNUC_UNUSED curl_off_t got,
                   G_GNUC_UNUSED curl_off_t to_send, G_GNUC_UNUSED curl_off_t sent)
{
    return !wait_sleep(*(Wait *)wait, 0);
}

bool transfer_run(CURL *curl, Wait wait, GError **error)
{
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_over);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &wait);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    if (code == CURLE_ABORTED_BY_CALLBACK && !wait_sleep(wait, 0))
        return fail_errno(error, "no answer came");
    /* libcurl's detailed messages can quote a proxy's password, so only its fixed ones are used. */
    return code == CURLE_OK ||
           fail(error, ERROR_SETUP, "%s",
                code == CURLE_PEER_FAILED_VERIFICATION
                    ? "its certificate is not trusted; name its authority's file in SSL_CERT_FILE"
                    : curl_easy_strerror(code));
}

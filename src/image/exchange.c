#include "image/exchange.h"

#include <curl/curl.h>
#include <errno.h>
#include <sys/socket.h>

#include "base/paths.h"
#include "base/units.h"

enum {
    CONNECT_SECONDS = 15,
    STALL_SECONDS = 60, /* a caching mirror is silent while it fetches a layer for itself */
    /* libcurl cannot poll for a hang-up, so the wait is looked at this often. */
    POLL_MS = 50,
    REPORT_MS = 200,
    RECEIVE_SIZE = 256 << 10,
    REFUSAL_MAX = 64 << 10,
    COMPLAINT_MAX = 300,
};

struct Exchange {
    const Pull *pull;
    CURLM *multi;
    CURL *curl;
    GString *refusal; /* the body of an answer that is no success */
};

typedef struct {
    Exchange *exchange;
    const Fetch *fetch;
    Blob *body;
    bool started;
    bool misplaced; /* the answer's range is not the one that was asked for */
    int failure;    /* the errno that ended it on this side */
    int64_t next_report;
} Reception;

typedef struct curl_slist HeaderList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeaderList, curl_slist_free_all)

Exchange *exchange_new(const Pull *pull)
{
    Exchange *exchange = g_new(Exchange, 1);
    *exchange = (Exchange){pull, curl_multi_init(), curl_easy_init(), g_string_new(NULL)};
    return exchange;
}

void exchange_free(Exchange *exchange)
{
    if (!exchange)
        return;
    curl_easy_cleanup(exchange->curl);
    curl_multi_cleanup(exchange->multi);
    g_string_free(exchange->refusal, true);
    g_free(exchange);
}

static long get_number(const Exchange *exchange, CURLINFO which)
{
    long number = 0;
    curl_easy_getinfo(exchange->curl, which, &number);
    return number;
}

long exchange_status(const Exchange *exchange)
{
    return get_number(exchange, CURLINFO_RESPONSE_CODE);
}

bool exchange_succeeded(const Exchange *exchange)
{
    return exchange_status(exchange) == 200 || exchange_status(exchange) == 206;
}

const char *exchange_header(const Exchange *exchange, const char *name, size_t index)
{
    struct curl_header *header;
    CURLHcode code = curl_easy_header(exchange->curl, name, index, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : NULL;
}

const char *exchange_redirect(const Exchange *exchange)
{
    char *url = NULL;
    curl_easy_getinfo(exchange->curl, CURLINFO_REDIRECT_URL, &url);
    return url;
}

int64_t exchange_retry_after(const Exchange *exchange)
{
    /* libcurl reads both forms of the header: seconds, and a date. */
    curl_off_t seconds = 0;
    curl_easy_getinfo(exchange->curl, CURLINFO_RETRY_AFTER, &seconds);
    return CLAMP(seconds, 0, INT32_MAX);
}

char *exchange_complaint(const Exchange *exchange)
{
    json_auto_t *document = json_parse_object(exchange->refusal->str, exchange->refusal->len, NULL);
    json_t *first = json_array_get(json_object_get(document, "errors"), 0);
    const char *message = json_get_string(first, "message");
    return message && *message && strlen(message) <= COMPLAINT_MAX ? g_strdup(message) : NULL;
}

/* A server may ignore Range and send the whole. */
static bool start_body(Reception *reception)
{
    Blob *body = reception->body;
    const char *range = exchange_header(reception->exchange, "Content-Range", 0);
    g_autofree char *expected = g_strdup_printf("bytes %" G_GUINT64_FORMAT "-", body->size);
    bool partial = exchange_status(reception->exchange) == 206;
    reception->started = true;
    reception->misplaced = partial && !(range && g_str_has_prefix(range, expected));
    if (!partial || reception->misplaced)
        body->size = 0;
    return !reception->misplaced;
}

static void report(Reception *reception)
{
    if (!reception->fetch->label || now_ms() < reception->next_report)
        return;
    reception->next_report = now_ms() + REPORT_MS;
    g_autofree char *done = format_size(reception->body->size);
    g_autofree char *total = format_size(reception->fetch->limit);
    progress_say(reception->exchange->pull->progress, PROGRESS_STATUS, "%s: %s of %s",
                 reception->fetch->label, done, total);
}

static size_t receive(const char *data, G_GNUC_UNUSED size_t one, size_t size, void *context)
{
    Reception *reception = context;
    GString *refusal = reception->exchange->refusal;
    if (!exchange_succeeded(reception->exchange))
        return g_string_append_len(refusal, data, (gssize)size)->len > REFUSAL_MAX ? 0 : size;
    if (!reception->started && !start_body(reception))
        return 0;
    if (size > reception->fetch->limit - reception->body->size)
        reception->failure = E2BIG;
    else if (!blob_append(reception->body, data, size))
        reception->failure = errno;
    report(reception);
    return reception->failure ? 0 : size;
}

static curl_socket_t open_socket(G_GNUC_UNUSED void *context, G_GNUC_UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static void set_connection(CURL *curl, const Url *url)
{
    curl_easy_setopt(curl, CURLOPT_URL, url->text);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise a cancelled request waits for its name look-up. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_SIZE);
    /* A proxy's loopback is not ours, and it would see credentials in the clear. */
    if (url->is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    else if (!url->is_https && !g_getenv("http_proxy")) /* the one variable that libcurl skips */
        curl_easy_setopt(curl, CURLOPT_PROXY, g_getenv("HTTP_PROXY"));
    const char *authorities = path_of_authorities();
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
}

static HeaderList *add_header(HeaderList *headers, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    return value ? curl_slist_append(headers, line) : headers;
}

static HeaderList *make_headers(const Fetch *fetch, uint64_t offset)
{
    g_autofree char *range = g_strdup_printf("bytes=%" G_GUINT64_FORMAT "-", offset);
    HeaderList *headers = add_header(NULL, "Accept", fetch->accept);
    headers = add_header(headers, "Authorization", fetch->authorization);
    return add_header(headers, "Range", offset > 0 ? range : NULL);
}

static CURLcode perform(Exchange *exchange, Reception *reception)
{
    int running = 1;
    CURLMcode code = curl_multi_add_handle(exchange->multi, exchange->curl);
    while (code == CURLM_OK && running) {
        if (!wait_sleep(exchange->pull->wait, 0)) {
            reception->failure = errno;
            break;
        }
        code = curl_multi_perform(exchange->multi, &running);
        if (code == CURLM_OK && running)
            code = curl_multi_poll(exchange->multi, NULL, 0, POLL_MS, NULL);
    }
    const CURLMsg *message = curl_multi_info_read(exchange->multi, &running);
    CURLcode result = message ? message->data.result : CURLE_FAILED_INIT;
    curl_multi_remove_handle(exchange->multi, exchange->curl);
    return result;
}

/* libcurl's detailed messages can quote a proxy's password, so only its fixed ones are used. */
static ExchangeResult fail_connection(const Exchange *exchange, const Url *url, CURLcode code,
                                      GError **error)
{
    static const struct {
        CURLcode code;
        ExchangeResult result;
        const char *text;
    } causes[] = {
        {CURLE_PEER_FAILED_VERIFICATION, EXCHANGE_FAILED,
         "its certificate is not trusted; name its authority's file in SSL_CERT_FILE"},
        {CURLE_SSL_CACERT_BADFILE, EXCHANGE_FAILED,
         "the trusted certificates cannot be read; check SSL_CERT_FILE"},
        {CURLE_SSL_CONNECT_ERROR, EXCHANGE_BROKEN,
         "the TLS handshake failed; a registry that speaks plain HTTP belongs in images.insecure"},
        {CURLE_COULDNT_RESOLVE_HOST, EXCHANGE_BROKEN,
         "its name does not resolve; check the name, the network and https_proxy"},
        {CURLE_COULDNT_CONNECT, EXCHANGE_BROKEN,
         "no connection could be made; check the address, the network and https_proxy"},
        {CURLE_OPERATION_TIMEDOUT, EXCHANGE_BROKEN, "it does not answer"},
        {CURLE_PARTIAL_FILE, EXCHANGE_BROKEN, "its answer was cut short"},
    };
    long proxy_status = get_number(exchange, CURLINFO_HTTP_CONNECTCODE);
    if (proxy_status >= 400) {
        error_set(error, ERROR_SETUP, "cannot reach %s: the proxy answered with status %ld",
                  url->host, proxy_status);
        return proxy_status >= 500 ? EXCHANGE_BROKEN : EXCHANGE_FAILED;
    }
    size_t i = 0;
    while (i < G_N_ELEMENTS(causes) && causes[i].code != code)
        i++;
    bool known = i < G_N_ELEMENTS(causes);
    error_set(error, ERROR_SETUP, "cannot reach %s: %s", url->host,
              known ? causes[i].text : curl_easy_strerror(code));
    return known ? causes[i].result : EXCHANGE_BROKEN;
}

/* Where an answer states no length for the whole, libcurl cannot tell that it was cut. */
static bool ended_early(const Reception *reception)
{
    const Exchange *exchange = reception->exchange;
    bool stated =
        exchange_status(exchange) == 200 && exchange_header(exchange, "Content-Length", 0);
    return exchange_succeeded(exchange) && !stated && reception->fetch->fills_limit &&
           reception->body->size < reception->fetch->limit;
}

static ExchangeResult conclude(const Reception *reception, CURLcode code, GError **error)
{
    const Fetch *fetch = reception->fetch;
    if (reception->misplaced) {
        error_set(error, ERROR_SETUP, "%s sent the wrong part of a file", fetch->url->host);
        return EXCHANGE_BROKEN;
    }
    if (reception->failure == E2BIG) {
        error_set(error, ERROR_INVALID,
                  "%s sent more than the %" G_GUINT64_FORMAT " bytes that were expected at most",
                  fetch->url->host, fetch->limit);
        return EXCHANGE_FAILED;
    }
    if (reception->failure) {
        errno = reception->failure;
        error_set_errno(error, "cannot finish a download from %s", fetch->url->host);
        return EXCHANGE_FAILED;
    }
    if (code == CURLE_OK && ended_early(reception))
        code = CURLE_PARTIAL_FILE;
    /* The status says enough where only the explanation of a refusal was lost. */
    if (code == CURLE_OK || exchange_status(reception->exchange) >= 300)
        return EXCHANGE_ANSWERED;
    return fail_connection(reception->exchange, fetch->url, code, error);
}

ExchangeResult exchange_run(Exchange *exchange, const Fetch *fetch, Blob *body, GError **error)
{
    if (!fetch->by_digest || body->size == fetch->limit)
        body->size = 0;
    Reception reception = {exchange, fetch, body};
    g_autoptr(HeaderList) headers = make_headers(fetch, body->size);
    g_string_truncate(exchange->refusal, 0);
    CURL *curl = exchange->curl;
    curl_easy_reset(curl);
    set_connection(curl, fetch->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reception);
    if (fetch->form)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, fetch->form);
    return conclude(&reception, perform(exchange, &reception), error);
}

#include "image/download.h"

#include "base/units.h"

enum {
    REDIRECTS_MAX = 10,
    FIRST_PAUSE_MS = 250,
};

typedef struct {
    int tries; /* in a row that get no further */
    int64_t longest_pause_ms;
} Patience;

static const Patience patient = {5, 120 * 1000};
static const Patience hasty = {2, 5 * 1000};

static bool follow_redirect(const Downloader *downloader, const Fetch *fetch, Url *next,
                            GError **error)
{
    const char *host = fetch->url->host;
    if (!url_parse(exchange_redirect(downloader->exchange), next, error))
        return fail_prefix(error, "%s redirects to ", host);
    /* With no digest to hold an answer to, only the connection vouches for it. */
    return fetch->by_digest || !fetch->url->is_https ||
           url_is_trusted(next, downloader->pull->settings.insecure) ||
           fail(error, ERROR_SETUP,
                "%s redirects to %s in plain HTTP, which is not in images.insecure", host,
                next->host);
}

static bool is_transient(long status)
{
    return status == 408 || status == 416 || status == 429 || (status >= 500 && status != 501);
}

static ExchangeResult judge_answer(const Exchange *exchange, const Url *from, bool is_foreign,
                                   Blob *body, GError **error)
{
    long status = exchange_status(exchange);
    if (status == 416) /* it cannot resume */
        body->size = 0;
    if (!is_transient(status) && (exchange_succeeded(exchange) || !is_foreign || status == 404))
        return EXCHANGE_ANSWERED;
    error_set(error, ERROR_SETUP, "%s%s answered with status %ld%s", from->host,
              is_foreign ? ", to which the request was redirected," : "", status,
              status == 429 ? ", too many requests; log in, or set images.mirrors" : "");
    return is_transient(status) ? EXCHANGE_BROKEN : EXCHANGE_FAILED;
}

/* Each try starts at the first URL, since those that it leads to are often good only briefly. */
static ExchangeResult try_once(const Downloader *downloader, const Fetch *first, Blob *body,
                               GError **error)
{
    g_auto(Url) next = {0};
    Fetch fetch = *first;
    for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
        bool is_foreign = !url_same_origin(fetch.url, first->url);
        fetch.authorization = is_foreign ? NULL : first->authorization;
        fetch.form = is_foreign ? NULL : first->form;
        ExchangeResult result = exchange_run(downloader->exchange, &fetch, body, error);
        if (result != EXCHANGE_ANSWERED)
            return result;
        if (!exchange_redirect(downloader->exchange))
            return judge_answer(downloader->exchange, fetch.url, is_foreign, body, error);
        if (!follow_redirect(downloader, first, &next, error))
            return EXCHANGE_FAILED;
        fetch.url = &next;
    }
    error_set(error, ERROR_SETUP, "%s redirects more than %d times", first->url->host,
              REDIRECTS_MAX);
    return EXCHANGE_FAILED;
}

static bool pause_after(const Downloader *downloader, int failures, const GError *cause,
                        GError **error)
{
    const Patience *patience = downloader->has_fallback ? &hasty : &patient;
    int64_t asked = exchange_retry_after(downloader->exchange) * 1000;
    int backoff = FIRST_PAUSE_MS << (failures - 1);
    /* The random part keeps pulls that failed together from coming back together. */
    int64_t jitter = g_random_int_range(0, backoff / 4);
    g_autofree char *duration = format_duration(MAX(asked, backoff));
    if (asked > patience->longest_pause_ms)
        return fail(error, ERROR_SETUP, "%s (it asks for a pause of %s)", cause->message, duration);
    if (failures >= patience->tries)
        return fail(error, ERROR_SETUP, "%s (tried %d times)", cause->message, failures);
    progress_say(downloader->pull->progress, PROGRESS_STATUS, "%s (trying again in %s)",
                 cause->message, duration);
    return wait_sleep(downloader->pull->wait, MAX(asked, backoff) + jitter) ||
           fail_errno(error, "%s; cannot try again", cause->message);
}

bool download_run(const Downloader *downloader, const Fetch *fetch, Blob *body, GError **error)
{
    uint64_t furthest = body->size;
    for (int failures = 1;; failures++) {
        g_autoptr(GError) cause = NULL;
        ExchangeResult result = try_once(downloader, fetch, body, &cause);
        if (result == EXCHANGE_FAILED)
            g_propagate_error(error, g_steal_pointer(&cause));
        if (result != EXCHANGE_BROKEN)
            return result == EXCHANGE_ANSWERED;
        if (fetch->by_digest && body->size > furthest) {
            furthest = body->size;
            failures = 1;
        }
        if (!pause_after(downloader, failures, cause, error))
            return false;
    }
}

/* One HTTP request and its answer, over connections that are kept for the next. */
#pragma once

#include "image/blob.h"
#include "image/pull.h"
#include "image/url.h"

typedef struct Exchange Exchange;

typedef struct {
    const Url *url;
    const char *accept;        /* these three may be NULL */
    const char *authorization; /* a header's value */
    const char *form;          /* makes it a POST */
    uint64_t limit;            /* on the body's size */
    bool fills_limit;          /* the body is known to have just that size */
    bool by_digest;            /* the body cannot change, and will be verified */
    const char *label;         /* what to show progress as, or NULL */
} Fetch;

typedef enum {
    EXCHANGE_ANSWERED, /* with whatever status */
    EXCHANGE_BROKEN,   /* the error is set, and another try may work */
    EXCHANGE_FAILED,   /* the error is set */
} ExchangeResult;

Exchange *exchange_new(const Pull *pull);
void exchange_free(Exchange *exchange);

/* The body of a successful answer goes to `body`. A fetch by digest asks only for what `body` still
 * lacks. A connection that makes no progress for a minute counts as broken. */
ExchangeResult exchange_run(Exchange *exchange, const Fetch *fetch, Blob *body, GError **error);

/* These tell of the last answer. What they lend is untrusted, and valid until the next call. */
long exchange_status(const Exchange *exchange);
bool exchange_succeeded(const Exchange *exchange);
const char *exchange_header(const Exchange *exchange, const char *name, size_t index); /* or NULL */
const char *exchange_redirect(const Exchange *exchange); /* an absolute URL, or NULL */
int64_t exchange_retry_after(const Exchange *exchange);  /* in seconds, or 0 */

/* The message in a registry's error document, or NULL. */
char *exchange_complaint(const Exchange *exchange);

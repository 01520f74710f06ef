#include "image/repository.h"

#include "base/text.h"
#include "image/authenticator.h"

#define MANIFEST_TYPES                                                                             \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "        \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                                  \
    "application/vnd.docker.distribution.manifest.v2+json"

/* A mirror, or the registry itself. */
typedef struct {
    Url base; /* ends before "/v2/" */
    Downloader downloader;
    Authenticator authenticator;
    bool given_up;
} Endpoint;

struct Repository {
    const Reference *reference;
    const Pull *pull;
    Exchange *exchange;
    GPtrArray *endpoints; /* the registry itself is the last */
};

static void endpoint_free(void *pointer)
{
    Endpoint *endpoint = pointer;
    url_clear(&endpoint->base);
    authenticator_clear(&endpoint->authenticator);
    g_free(endpoint);
}

void repository_free(Repository *repository)
{
    if (!repository)
        return;
    g_ptr_array_unref(repository->endpoints);
    exchange_free(repository->exchange);
    g_free(repository);
}

static Endpoint *add_endpoint(Repository *repository, bool is_mirror)
{
    Endpoint *endpoint = g_new0(Endpoint, 1);
    endpoint->downloader = (Downloader){repository->pull, repository->exchange, is_mirror};
    endpoint->authenticator = (Authenticator){repository->reference, .anonymous = is_mirror};
    g_ptr_array_add(repository->endpoints, endpoint);
    return endpoint;
}

static bool add_mirror(Repository *repository, const char *url, GError **error)
{
    g_autoptr(GRegex) ending = g_regex_new("^\\s+|(/v2)?/*\\s*\\z", 0, 0, NULL);
    g_autofree char *base = g_regex_replace_literal(ending, url, -1, 0, "", 0, NULL);
    return url_parse(base, &add_endpoint(repository, true)->base, error) ||
           fail_prefix(error, "images.mirrors lists for %s ", repository->reference->registry);
}

static bool add_mirrors(Repository *repository, GHashTable *mirrors, GError **error)
{
    GHashTableIter iterator;
    void *key;
    void *urls;
    g_hash_table_iter_init(&iterator, mirrors);
    while (g_hash_table_iter_next(&iterator, &key, &urls)) {
        g_autofree char *registry = reference_registry(key);
        if (!g_str_equal(registry, repository->reference->registry))
            continue;
        for (char **url = urls; url && *url; url++)
            if (!add_mirror(repository, *url, error))
                return false;
    }
    return true;
}

static bool set_scheme(Url *base, const char *scheme, const char *host, GError **error)
{
    g_autofree char *text = g_strconcat(scheme, "://", host, NULL);
    return url_parse(text, base, error) || fail_prefix(error, "the registry is ");
}

static bool add_origin(Repository *repository, GError **error)
{
    const char *registry = repository->reference->registry;
    const char *host = g_str_equal(registry, DEFAULT_REGISTRY) ? "registry-1.docker.io" : registry;
    Url *base = &add_endpoint(repository, false)->base;
    if (!set_scheme(base, "http", host, error))
        return false;
    return url_is_trusted(base, repository->pull->settings.insecure) ||
           set_scheme(base, "https", host, error);
}

Repository *repository_new(const Reference *reference, const Pull *pull, GError **error)
{
    g_autoptr(Repository) repository = g_new(Repository, 1);
    *repository = (Repository){reference, pull, exchange_new(pull),
                               g_ptr_array_new_with_free_func(endpoint_free)};
    if (pull->settings.mirrors && !add_mirrors(repository, pull->settings.mirrors, error))
        return NULL;
    return add_origin(repository, error) ? g_steal_pointer(&repository) : NULL;
}

static bool is_tag(const Descriptor *wanted)
{
    return !*wanted->digest.text;
}

static bool fail_status(const Repository *repository, const Endpoint *endpoint,
                        const Descriptor *wanted, GError **error)
{
    const char *host = endpoint->base.host;
    long status = exchange_status(repository->exchange);
    g_autofree char *complaint = exchange_complaint(repository->exchange);
    /* Only the document that the reference names has no size. */
    if (status == 404 && wanted->size == SIZE_UNKNOWN)
        error_set(error, ERROR_NOT_FOUND, "%s has no such image; check its name and tag", host);
    else if (status == 404)
        error_set(error, ERROR_INVALID, "%s lacks its part %s", host, wanted->digest.text);
    else if (status == 401 || status == 403)
        authenticator_fail(&endpoint->authenticator, error);
    else
        error_set(error, ERROR_SETUP, "%s answered with status %ld", host, status);
    if (error && complaint && !authenticator_is_quoted(&endpoint->authenticator, complaint)) {
        g_autofree char *message = (*error)->message;
        (*error)->message = g_strdup_printf("%s (it says: %s)", message, complaint);
    }
    return false;
}

static bool request(const Repository *repository, const Endpoint *endpoint,
                    const Descriptor *wanted, Blob *blob, GError **error)
{
    const Reference *reference = repository->reference;
    bool is_manifest = wanted->kind == BLOB_MANIFEST;
    g_autofree char *text =
        g_strdup_printf("%s/v2/%s/%s/%s", endpoint->base.text, reference->repository,
                        is_manifest ? "manifests" : "blobs",
                        is_tag(wanted) ? reference->version : wanted->digest.text);
    g_autofree char *label = g_strdup_printf("downloading %.12s", digest_hex(&wanted->digest));
    g_auto(Url) url = {0};
    Fetch fetch = {
        .url = &url,
        .accept = is_manifest ? MANIFEST_TYPES : NULL,
        .authorization = endpoint->authenticator.authorization,
        .limit = wanted->size == SIZE_UNKNOWN ? DOCUMENT_MAX : wanted->size,
        .fills_limit = wanted->size != SIZE_UNKNOWN,
        .by_digest = !is_tag(wanted),
        .label = wanted->kind == BLOB_LAYER ? label : NULL,
    };
    return url_parse(text, &url, error) && download_run(&endpoint->downloader, &fetch, blob, error);
}

/* Authenticates when asked to, and again whenever a token that brought some bytes has expired. */
static bool download(const Repository *repository, Endpoint *endpoint, const Descriptor *wanted,
                     Blob *blob, GError **error)
{
    Url *base = &endpoint->base;
    for (uint64_t needed = 0; request(repository, endpoint, wanted, blob, error);) {
        long status = exchange_status(repository->exchange);
        if (exchange_succeeded(repository->exchange))
            return true;
        if (status == 401 && blob->size >= needed) {
            needed = blob->size + 1;
            if (!authenticator_answer(&endpoint->authenticator, &endpoint->downloader, base, error))
                return false;
        } else if (status == 400 && !base->is_https && !endpoint->downloader.has_fallback &&
                   wanted->size == SIZE_UNKNOWN) {
            /* This is how a server that speaks TLS answers plain HTTP. */
            if (!set_scheme(base, "https", repository->reference->registry, error))
                return false;
        } else {
            return fail_status(repository, endpoint, wanted, error);
        }
    }
    return false;
}

/* What a tag names is held to the digest that came with it, and must not be some portal's page. */
static bool verify_tagged(const Repository *repository, const Blob *blob, GError **error)
{
    json_auto_t *document = blob_parse(blob, error);
    if (!document)
        return fail_prefix(error, "its manifest: ");
    Descriptor stated = {.size = SIZE_UNKNOWN};
    const char *digest = exchange_header(repository->exchange, "Docker-Content-Digest", 0);
    /* Schema 1 has digests of another sort, and is refused later in clearer words. */
    if (json_object_get(document, "fsLayers") || !digest_parse(digest, &stated.digest, NULL))
        return true;
    return blob_verify(blob, &stated, repository->pull->wait, error);
}

static bool fetch_from(const Repository *repository, Endpoint *endpoint, const Descriptor *wanted,
                       Blob *blob, GError **error)
{
    const Pull *pull = repository->pull;
    return blob_create(blob, wanted->kind == BLOB_LAYER ? pull->settings.scratch : NULL, error) &&
           download(repository, endpoint, wanted, blob, error) &&
           (is_tag(wanted) ? verify_tagged(repository, blob, error)
                           : blob_verify(blob, wanted, pull->wait, error));
}

static bool is_servers_fault(const GError *error)
{
    ErrorKind kind = error_kind(error);
    return kind == ERROR_SETUP || kind == ERROR_NOT_FOUND || kind == ERROR_FORBIDDEN ||
           kind == ERROR_INVALID || kind == ERROR_TOO_LARGE;
}

static bool fetch_blob(void *context, const Descriptor *wanted, Blob *blob, GError **error)
{
    Repository *repository = context;
    for (size_t i = 0;; i++) {
        Endpoint *endpoint = repository->endpoints->pdata[i];
        g_autoptr(GError) cause = NULL;
        if (endpoint->given_up)
            continue;
        if (fetch_from(repository, endpoint, wanted, blob, &cause))
            return true;
        if (!endpoint->downloader.has_fallback || !is_servers_fault(cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        /* A mirror that lacks one part, or has it wrong, may well have the others. */
        endpoint->given_up = error_kind(cause) != ERROR_INVALID;
        g_autofree char *reason = text_escape(cause->message, "");
        progress_say(repository->pull->progress, PROGRESS_STEP, "passing over the mirror %s: %s",
                     endpoint->base.host, reason);
    }
}

json_t *repository_root(Repository *repository, GError **error)
{
    Descriptor wanted = {BLOB_MANIFEST, .size = SIZE_UNKNOWN};
    digest_parse(repository->reference->version, &wanted.digest, NULL);
    auto_blob blob = BLOB_CLOSED;
    if (!fetch_blob(repository, &wanted, &blob, error))
        return NULL;
    json_t *document = blob_parse(&blob, error);
    if (!document)
        g_prefix_error(error, "its manifest: ");
    return document;
}

BlobSource repository_blobs(Repository *repository)
{
    return (BlobSource){fetch_blob, repository};
}

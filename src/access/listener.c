#include "access/listener.h"

#include <gnutls/gnutls.h>
#include <sys/stat.h>

#include "access/gate.h"
#include "base/id.h"
#include "base/lock.h"
#include "http/tcp.h"

enum {
    PEM_SIZE_MAX = 1 << 20
};

/* One way of listening. */
typedef struct {
    char *host; /* NULL for not at all */
    uint16_t port;
    char *certificate, *key;
    Gate gate;
    char *digest; /* of all the above */
    Server *server;
} Post;

struct Listener {
    ServerOptions served;
    Settings *settings;
    Tokens *tokens;
    Logins *logins;
    GMutex changing;
    Post *post;
    bool has_stopped;
    GMutex mutex; /* for these two, which a request over TCP may read while a change waits for it */
    char *url, *warning;
};

static void post_free(Post *post)
{
    if (!post)
        return;
    server_stop(post->server);
    g_free(post->host);
    g_free(post->certificate);
    g_free(post->key);
    g_strfreev(post->gate.hosts);
    g_free(post->digest);
    g_free(post);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Post, post_free)

static bool read_pem(const char *path, char **text, GError **error)
{
    struct stat status;
    g_autoptr(GError) failure = NULL;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > PEM_SIZE_MAX))
        return fail(error, ERROR_INVALID, "%s is not a PEM file", path);
    return g_file_get_contents(path, text, NULL, &failure) ||
           fail(error, ERROR_INVALID, "%s", failure->message);
}

/* libmicrohttpd would not say what is wrong with them. */
static int try_key_pair(const Post *post)
{
    gnutls_datum_t certificate = {(uint8_t *)post->certificate, strlen(post->certificate)};
    gnutls_datum_t key = {(uint8_t *)post->key, strlen(post->key)};
    gnutls_certificate_credentials_t credentials = NULL;
    int result = gnutls_certificate_allocate_credentials(&credentials);
    if (result < 0)
        return result;
    result =
        gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    return result;
}

static bool load_tls(Post *post, const char *certificate, const char *key, GError **error)
{
    if (!certificate || !key)
        return (!certificate && !key) ||
               fail(error, ERROR_INVALID, "TLS needs both a certificate and its key");
    if (!read_pem(certificate, &post->certificate, error) || !read_pem(key, &post->key, error))
        return false;
    int result = try_key_pair(post);
    return result >= 0 || fail(error, ERROR_INVALID,
                               "%s and %s are not a PEM certificate and its unencrypted key: %s",
                               certificate, key, gnutls_strerror(result));
}

static Post *plan(const Listener *listener, json_t *overrides, GError **error)
{
    g_autoptr(Config) config = settings_get(listener->settings);
    const ServerConfig *set = &config->server;
    g_auto(ServerConfig) given = {0};
    if (overrides && !fields_read(server_config_fields, overrides, &given, error))
        return NULL;
    g_autoptr(Post) post = g_new0(Post, 1);
    const char *address = given.listen ?: set->listen;
    if (!address && json_object_size(overrides))
        return fail_null(error, ERROR_INVALID,
                         "there is no address; give --listen, or set server.listen");
    if (!address || g_str_equal(address, LISTEN_OFF))
        return g_steal_pointer(&post);
    if (!(post->host = listen_address_split(address, &post->port, error)) ||
        !load_tls(post, given.tls_cert ?: set->tls_cert, given.tls_key ?: set->tls_key, error))
        return NULL;
    char **allowed = given.allowed_hosts ?: set->allowed_hosts;
    post->gate = (Gate){listener->tokens, post->host, g_strdupv(allowed ?: (char *[]){NULL})};
    g_autofree char *hosts = g_strjoinv(" ", post->gate.hosts);
    post->digest = digest_of(address, hosts, post->certificate, post->key, NULL);
    return g_steal_pointer(&post);
}

/* Takes over both. */
static void announce(Listener *listener, char *url, char *warning)
{
    HOLD(&listener->mutex);
    g_free(listener->url);
    g_free(listener->warning);
    listener->url = url;
    listener->warning = warning;
    if (url)
        g_message("listening on %s", url);
    if (warning)
        g_warning("%s", warning);
}

static bool open_post(Listener *listener, Post *post, GError **error)
{
    int socket = tcp_listen(post->host, post->port, error);
    if (socket < 0)
        return false;
    g_autofree char *address = tcp_address(socket);
    bool exposed = !post->key && !tcp_is_loopback(socket);
    ServerOptions options = listener->served;
    post->gate.logins = listener->logins;
    options.admit = gate_admit;
    options.gate = &post->gate;
    options.closed = gate_closed;
    options.tls_certificate = post->certificate;
    options.tls_key = post->key;
    options.meets_strangers = true;
    if (!(post->server = server_start(socket, options, error)))
        return false;
    announce(listener, g_strconcat(post->key ? "https://" : "http://", address, NULL),
             exposed ? g_strdup_printf("%s is plain HTTP beyond loopback, so the network can read "
                                       "tokens and files; give a TLS certificate and key",
                                       address)
                     : NULL);
    return true;
}

static void close_post(Listener *listener)
{
    announce(listener, NULL, NULL);
    if (listener->post)
        g_clear_pointer(&listener->post->server, server_stop);
}

/* The old one goes first only where it stands in the way of the new. */
static bool replace_post(Listener *listener, Post *post, GError **error)
{
    Post *old = listener->post && listener->post->server ? listener->post : NULL;
    g_autofree char *port = g_strdup_printf(":%u", post->port);
    if (!post->host || (old && g_str_has_suffix(listener->url, port)))
        close_post(listener);
    if (!post->host || open_post(listener, post, error))
        return true;
    if (old && !old->server)
        open_post(listener, old, NULL);
    return false;
}

bool listener_apply(Listener *listener, json_t *overrides, GError **error)
{
    HOLD(&listener->changing);
    if (listener->has_stopped)
        return fail(error, ERROR_CANCELLED, "hutchd is shutting down");
    g_autoptr(GError) failure = NULL;
    g_autoptr(Post) post = plan(listener, overrides, &failure);
    if (post && listener->url && g_strcmp0(post->digest, listener->post->digest) == 0)
        return true;
    if (post && replace_post(listener, post, &failure)) {
        /* An open page goes on sending its login to the old port, which anyone may now take. */
        logins_end_all(listener->logins);
        post_free(listener->post);
        listener->post = g_steal_pointer(&post);
        return true;
    }
    if (failure && !overrides)
        announce(listener, NULL,
                 g_strconcat("server.listen is not served: ", failure->message, NULL));
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

Listener *listener_new(ServerOptions served, Settings *settings, Tokens *tokens)
{
    return g_memdup2(&(Listener){served, settings, tokens, logins_new(tokens)}, sizeof(Listener));
}

Logins *listener_logins(const Listener *listener)
{
    return listener->logins;
}

json_t *listener_describe(Listener *listener)
{
    HOLD(&listener->mutex);
    return json_pack("{s:s?, s:o}", "url", listener->url, "warning",
                     json_from_text(listener->warning));
}

void listener_stop(Listener *listener)
{
    if (!listener)
        return;
    HOLD(&listener->changing);
    listener->has_stopped = true;
    close_post(listener);
}

void listener_free(Listener *listener)
{
    listener_stop(listener);
    if (!listener)
        return;
    post_free(listener->post);
    logins_free(listener->logins);
    g_free(listener);
}

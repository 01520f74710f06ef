/* The port that runners dial. It serves nothing else, and a runner's first message has its token.
 */

#include <nettle/memops.h>

#include "base/id.h"
#include "http/tcp.h"
#include "provider/remote/internal.h"
#include "provider/remote/stock.h"

enum {
    REGISTRATION_MAX = 16 << 10,
    REGISTRATION_MS = 10000,
};

static bool digests_are_equal(const char *a, const char *b)
{
    return a && b && strlen(a) == strlen(b) && memeql_sec(a, b, strlen(a));
}

bool is_shared_token(const Config *config, const char *digest)
{
    const char *token = config->sandbox.auth_token;
    g_autofree char *expected = token && *token ? digest_of(token, NULL) : NULL;
    return digests_are_equal(expected, digest);
}

static Runner *find_by_token(const Runners *runners, const char *digest)
{
    Runner *found = NULL;
    for (unsigned i = 0; i < runners->all->len; i++)
        if (digests_are_equal(((Runner *)runners->all->pdata[i])->token_digest, digest))
            found = runners->all->pdata[i];
    return found;
}

/* Whoever has the shared token chooses a name, and must not get another's work by that. */
static Runner *find_shared(Runners *runners, const Peer *peer, GError **error)
{
    char *name = peer->wanted_name ?: peer->user_id && *peer->user_id ? peer->user_id : "default";
    Runner *runner = runners_find(runners, name);
    if (!runner)
        return runners_enrol(runners, (Runner){name}, error);
    if (runner->token_digest ||
        (runner->user && runner->identity && !digests_are_equal(runner->identity, peer->identity)))
        return fail_null(
            error, ERROR_FORBIDDEN,
            "the name %s is another runner's; choose another, or have that one removed", name);
    return runner;
}

static Runner *identify(Runners *runners, const Peer *peer, GError **error)
{
    g_autoptr(Config) config = settings_get(runners->settings);
    Runner *runner = find_by_token(runners, peer->token_digest);
    if (runner && peer->wanted_name && !g_str_equal(peer->wanted_name, runner->name))
        return fail_null(error, ERROR_FORBIDDEN, "this token is for the runner named %s",
                         runner->name);
    if (runner)
        return runner;
    if (is_shared_token(config, peer->token_digest))
        return find_shared(runners, peer, error);
    return fail_null(error, ERROR_FORBIDDEN,
                     "the token is wrong, or has been revoked; `hutch runners add` makes one");
}

/* Only the same machine takes the place of a connection, which must then be a dead one. */
static bool claim(const Runners *runners, Runner *runner, const Peer *peer, GError **error)
{
    if (!digests_are_equal(runner->identity, peer->identity) && runner->peer &&
        link_check(runner->peer->link, NULL))
        return fail(
            error, ERROR_CONFLICT,
            "a runner named %s is connected already; stop that one, or give this one a name "
            "and a token of its own",
            runner->name);
    if (g_strcmp0(runner->setup, peer->setup) != 0)
        machines_evict(runners, runner->name);
    else if (g_strcmp0(runner->identity, peer->identity) == 0)
        return true;
    g_free(runner->identity);
    g_free(runner->setup);
    runner->identity = g_strdup(peer->identity);
    runner->setup = g_strdup(peer->setup);
    return runner_save(runners, runner, error);
}

/* Returns the body of "register_ok". */
static json_t *admit(Runners *runners, Peer *peer, GError **error)
{
    HOLD(&runners->mutex);
    if (runners->is_closing)
        return fail_null(error, ERROR_CANCELLED, "hutchd is shutting down");
    Runner *runner = identify(runners, peer, error);
    if (!runner || !claim(runners, runner, peer, error))
        return NULL;
    g_autofree char *title = g_strconcat("runner ", runner->name, NULL);
    if (!(peer->link = link_new(title, error)))
        return NULL;
    peer->name = g_strdup(runner->name);
    peer->order = ++runners->last_order;
    runner_hang_up(runner);
    runner->peer = peer_ref(peer);
    json_t *extension = peer->is_hutch
                            ? json_pack("{s:i, s:s, s:o}", "version", EXTENSION_VERSION, "name",
                                        runner->name, "machines", machines_to_json(runners, runner))
                            : NULL;
    return json_pack("{s:s, s:o*}", "status", "ok", EXTENSION_KEY, extension);
}

static void see_off(Runners *runners, const Peer *peer)
{
    HOLD(&runners->mutex);
    Runner *runner = runners_find(runners, peer->name);
    if (runner && runner->peer == peer)
        runner_hang_up(runner);
}

static void serve(WebSocket *socket, void *runners)
{
    g_autoptr(GError) error = NULL;
    websocket_set_limit(socket, REGISTRATION_MAX);
    json_auto_t *registration =
        message_await(socket, wait_at_most(WAIT_FOREVER, REGISTRATION_MS), &error);
    g_autoptr(Peer) peer = registration ? peer_new(registration, &error) : NULL;
    json_t *welcome = peer ? admit(runners, peer, &error) : NULL;
    if (!welcome) {
        websocket_send_json(socket, message_from_error(NULL, error));
        websocket_flush(socket, NULL);
        if (websocket_is_congested(socket))
            websocket_abandon(socket);
        return;
    }
    g_message("runner %s has connected", peer->name);
    websocket_send_json(socket, message_new(NULL, "register_ok", welcome));
    LinkService service = {stock_take_push, peer, .heartbeat = peer->heartbeat, .cancel_fd = -1};
    link_serve(peer->link, socket, &service, &error);
    see_off(runners, peer);
    g_message("runner %s is away: %s", peer->name, error->message);
}

static void keep(G_GNUC_UNUSED void *runners)
{
}

/* Whoever is let in here has but seconds to show a token, and no way to linger. */
static bool admit_websockets(Request *request, G_GNUC_UNUSED Principal *principal, GError **error)
{
    return (request_header(request, "Sec-WebSocket-Key") &&
            g_strcmp0(request_header(request, "Sec-WebSocket-Version"), "13") == 0 &&
            g_strcmp0(request_header(request, "Content-Length") ?: "0", "0") == 0 &&
            !request_header(request, "Transfer-Encoding")) ||
           fail(error, ERROR_NOT_FOUND, "this port serves only the WebSockets of runners");
}

static bool get_link(Request *request, GError **error)
{
    return respond_websocket(request, serve, request_context(request), keep, error);
}

char *runners_url(const Config *config)
{
    const char *url = config->sandbox.public_url;
    return url && *url ? g_strdup(url)
                       : g_strdup_printf("ws://127.0.0.1:%d", (int)config->sandbox.ws_port);
}

static bool names_other_machines(const char *url)
{
    g_autoptr(GUri) uri = url ? g_uri_parse(url, G_URI_FLAGS_NONE, NULL) : NULL;
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    return url && *url && g_strcmp0(host, "127.0.0.1") != 0 && g_strcmp0(host, "localhost") != 0;
}

void runners_stop_admitting(Runners *runners)
{
    if (!runners)
        return;
    HOLD(&runners->mutex);
    runners->is_closing = true;
}

void runners_stop_listening(Runners *runners)
{
    g_clear_pointer(&runners->server, server_stop);
    g_clear_pointer(&runners->post, g_free);
    g_clear_pointer(&runners->certificate, g_free);
    g_clear_pointer(&runners->key, g_free);
}

static bool speaks_tls(const Config *config)
{
    return g_str_has_prefix(config->sandbox.public_url ?: "", "wss://") &&
           config->server.tls_cert && config->server.tls_key;
}

static int open_port(const Config *config, GError **error)
{
    uint16_t port = (uint16_t)config->sandbox.ws_port;
    if (!names_other_machines(config->sandbox.public_url))
        return tcp_listen("127.0.0.1", port, error);
    int both = tcp_listen("::", port, NULL);
    return both >= 0 ? both : tcp_listen("0.0.0.0", port, error);
}

static bool start_server(Runners *runners, const Config *config, GError **error)
{
    static const Route routes[] = {
        {"GET", "/", get_link, FOR_USERS},
        {"GET", "/ws", get_link, FOR_USERS},
        {"GET", "/ws/{user}", get_link, FOR_USERS},
        {0},
    };
    if (speaks_tls(config) &&
        (!g_file_get_contents(config->server.tls_cert, &runners->certificate, NULL, error) ||
         !g_file_get_contents(config->server.tls_key, &runners->key, NULL, error)))
        return false;
    ServerOptions options = {routes,           runners,
                             admit_websockets, runners->certificate,
                             runners->key,     .meets_strangers = true};
    int listener = open_port(config, error);
    return listener >= 0 && (runners->server = server_start(listener, options, error));
}

bool runners_listen(Runners *runners, GError **error)
{
    HOLD(&runners->listening);
    g_autoptr(Config) config = settings_get(runners->settings);
    g_autofree char *post =
        g_strdup_printf("%d %d %d", (int)config->sandbox.ws_port,
                        names_other_machines(config->sandbox.public_url), speaks_tls(config));
    if (g_strcmp0(post, runners->post) == 0)
        return true;
    runners_stop_listening(runners);
    if (config->sandbox.ws_port && !start_server(runners, config, error))
        return fail_prefix(error, "sandbox.ws_port is not served: ");
    runners->post = g_steal_pointer(&post);
    return true;
}

#include "access/gate.h"

#include "config/server.h"
#include "http/tcp.h"

#define BEARER "Bearer "

static bool is_listed(const Gate *gate, const char *host)
{
    return host && g_strv_contains((const char *const *)gate->hosts, host);
}

/* A web page can point its own name at this server, but it cannot do so with an address. */
static bool check_host(const Gate *gate, const char *authority, GError **error)
{
    g_autofree char *host = host_of_authority(authority);
    return is_listed(gate, host) || g_strcmp0(host, gate->own_host) == 0 ||
           (host && (g_hostname_is_ip_address(host) || g_str_equal(host, "localhost"))) ||
           fail(error, ERROR_FORBIDDEN,
                "this server does not go by the Host \"%.100s\"; add it to server.allowed_hosts",
                authority);
}

static bool check_origin(const Gate *gate, const char *origin, const char *own, GError **error)
{
    const char *mark = strstr(origin, "://");
    g_autofree char *host = mark ? host_of_authority(mark + 3) : NULL;
    return is_listed(gate, host) || (host && g_ascii_strcasecmp(mark + 3, own) == 0) ||
           fail(error, ERROR_FORBIDDEN,
                "pages of the Origin \"%.100s\" are not served; add its host to "
                "server.allowed_hosts",
                origin);
}

static bool check_token(const Gate *gate, Request *request, Principal *principal, GError **error)
{
    const char *header = request_header(request, "Authorization");
    if (!header || g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return fail(error, ERROR_UNAUTHORIZED,
                    "send \"Authorization: Bearer TOKEN\", with a token from `hutch token create`");
    g_autofree char *secret = g_strstrip(g_strdup(header + strlen(BEARER)));
    return tokens_admit(gate->tokens, secret, request_socket(request), principal, error);
}

bool gate_admit(Request *request, Principal *principal, GError **error)
{
    const Gate *gate = request_gate(request);
    const char *host = request_header(request, "Host") ?: "";
    const char *origin = request_header(request, "Origin");
    g_autofree char *peer = tcp_peer(request_socket(request));
    g_strlcpy(principal->peer, peer ?: "", sizeof principal->peer);
    logins_forget(gate->logins, request_socket(request)); /* a proxy shares its connections */
    if (!check_host(gate, host, error) || (origin && !check_origin(gate, origin, host, error)))
        return false;
    if (request_is_for_anyone(request))
        return true;
    if (login_is_claimed(request))
        return logins_admit(gate->logins, request, principal, error);
    if (check_token(gate, request, principal, error))
        return true;
    request_add_response_header(request, "WWW-Authenticate", BEARER "realm=\"hutch\"");
    return false;
}

void gate_closed(void *gate, int socket)
{
    tokens_forget(((Gate *)gate)->tokens, socket);
    logins_forget(((Gate *)gate)->logins, socket);
}

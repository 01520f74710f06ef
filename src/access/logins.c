#include "access/logins.h"

#include <sys/socket.h>

#include "auth/secret.h"
#include "base/id.h"
#include "base/lock.h"

#define KEY_HEADER "Hutch-Key"
#define COOKIE_PREFIX "hutch-"

/* By this the page tells a code from a token, which it must not take from a link. */
#define CODE_PREFIX "once-"

/* A page cannot add a header to a WebSocket, so there it offers the key as a second protocol. */
#define PROTOCOL_HEADER "Sec-WebSocket-Protocol"
#define PROTOCOL "hutch"

enum {
    PER_USER_MAX = 16, /* past it, the user's oldest ends */
    NO_SOCKET = -1,
};

typedef struct {
    char *id, *key_digest, *cookie_digest;
    char *origin; /* of the page that made it */
    char *token;  /* NULL if it was made with a code */
    char *user;   /* empty for the operator */
    int64_t expires_at;
} Login;

struct Logins {
    Tokens *tokens;
    GMutex mutex;
    GPtrArray *all;      /* the oldest first */
    GHashTable *codes;   /* from the digest of each to when it expires */
    GHashTable *sockets; /* to the login of each one's last request */
};

static void login_free(void *pointer)
{
    Login *login = pointer;
    g_free(login->id);
    g_free(login->key_digest);
    g_free(login->cookie_digest);
    g_free(login->origin);
    g_free(login->token);
    g_free(login->user);
    g_free(login);
}

Logins *logins_new(Tokens *tokens)
{
    Logins *logins = g_new(Logins, 1);
    *logins = (Logins){tokens, .all = g_ptr_array_new_with_free_func(login_free),
                       .codes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .sockets = g_hash_table_new(NULL, NULL)};
    return logins;
}

void logins_free(Logins *logins)
{
    if (!logins)
        return;
    g_hash_table_unref(logins->sockets);
    g_hash_table_unref(logins->codes);
    g_ptr_array_unref(logins->all);
    g_free(logins);
}

static gboolean hang_up(void *socket, void *login, void *ended)
{
    if (login == ended)
        shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
    return login == ended;
}

static void untie(Logins *logins, int socket)
{
    g_hash_table_remove(logins->sockets, GINT_TO_POINTER(socket));
}

static void drop(Logins *logins, Login *login)
{
    g_hash_table_foreach_remove(logins->sockets, hang_up, login);
    g_ptr_array_remove(logins->all, login);
}

static gboolean is_past(G_GNUC_UNUSED void *digest, void *time, G_GNUC_UNUSED void *nothing)
{
    return *(int64_t *)time <= wall_clock_ms();
}

static void drop_expired(Logins *logins)
{
    g_hash_table_foreach_remove(logins->codes, is_past, NULL);
    while (logins->all->len && ((Login *)logins->all->pdata[0])->expires_at <= wall_clock_ms())
        drop(logins, logins->all->pdata[0]);
}

char *logins_offer(Logins *logins)
{
    g_autofree char *id = id_new();
    g_autofree char *secret = secret_new(id);
    char *code = g_strconcat(CODE_PREFIX, secret, NULL);
    int64_t expires_at = wall_clock_ms() + CODE_SECONDS * 1000L;
    HOLD(&logins->mutex);
    drop_expired(logins);
    g_hash_table_insert(logins->codes, secret_digest(code),
                        g_memdup2(&expires_at, sizeof expires_at));
    return code;
}

static bool redeem(Logins *logins, const char *code)
{
    g_autofree char *digest = secret_digest(code);
    return g_hash_table_remove(logins->codes, digest);
}

static void make_room(Logins *logins, const char *user)
{
    unsigned newer = 0;
    for (unsigned i = logins->all->len; i-- > 0;) {
        Login *login = logins->all->pdata[i];
        if (g_str_equal(login->user, user) && ++newer >= PER_USER_MAX)
            drop(logins, login);
    }
}

/* Its name has the login's id, so that daemons on different ports leave each other's alone. */
static void set_cookie(Request *request, const Login *login, const char *value, int seconds)
{
    g_autofree char *cookie = g_strdup_printf(
        COOKIE_PREFIX "%s=%s; Max-Age=%d; Path=/; HttpOnly; SameSite=Strict%s", login->id, value,
        seconds, g_str_has_prefix(login->origin, "https:") ? "; Secure" : "");
    request_add_response_header(request, "Set-Cookie", cookie);
}

static bool vouch(Logins *logins, const Login *login, int socket, Principal *principal,
                  GError **error)
{
    if (login->token)
        return tokens_admit(logins->tokens, login->token, socket, principal, error);
    tokens_forget(logins->tokens, socket);
    principal->by_operator = true;
    g_strlcpy(principal->token, login->id, sizeof principal->token);
    return true;
}

char *logins_begin(Logins *logins, Request *request, const char *secret, Principal *principal,
                   GError **error)
{
    const char *origin = request_header(request, "Origin");
    if (!origin)
        return fail_null(error, ERROR_INVALID,
                         "logging in is for a browser, which sends an Origin; other clients send "
                         "their token with each request");
    HOLD(&logins->mutex);
    drop_expired(logins);
    Login *login = g_new(Login, 1);
    *login = (Login){id_new(), .origin = g_strdup(origin),
                     .token = redeem(logins, secret) ? NULL : g_strdup(secret),
                     .expires_at = wall_clock_ms() + LOGIN_SECONDS * 1000L};
    /* The request's own may be the Unix socket, whose closing the tokens never hear of. */
    if (!vouch(logins, login, NO_SOCKET, principal, error)) {
        login_free(login);
        return NULL;
    }
    tokens_forget(logins->tokens, NO_SOCKET);
    char *key = secret_new(login->id);
    g_autofree char *cookie = secret_new(login->id);
    login->key_digest = secret_digest(key);
    login->cookie_digest = secret_digest(cookie);
    login->user = g_strdup(principal->user);
    make_room(logins, login->user);
    g_ptr_array_add(logins->all, login);
    set_cookie(request, login, cookie, LOGIN_SECONDS);
    return key;
}

static const char *offered_key(const Request *request)
{
    const char *protocols = request_header(request, PROTOCOL_HEADER);
    return protocols && g_str_has_prefix(protocols, PROTOCOL ", ")
               ? protocols + strlen(PROTOCOL ", ")
               : NULL;
}

static const char *key_of(const Request *request)
{
    return request_header(request, KEY_HEADER) ?: offered_key(request);
}

bool login_is_claimed(const Request *request)
{
    return key_of(request) != NULL;
}

static bool has_cookie(const Request *request, const Login *login)
{
    g_autofree char *start = g_strconcat(COOKIE_PREFIX, login->id, "=", NULL);
    g_auto(GStrv) cookies = g_strsplit(request_header(request, "Cookie") ?: "", "; ", -1);
    for (char **cookie = cookies; *cookie; cookie++)
        if (g_str_has_prefix(*cookie, start) &&
            secret_matches(*cookie + strlen(start), login->cookie_digest))
            return true;
    return false;
}

static Login *find(const Logins *logins, const Request *request)
{
    const char *key = key_of(request);
    g_autofree char *id = key ? secret_id(key) : NULL;
    for (unsigned i = 0; id && i < logins->all->len; i++) {
        Login *login = logins->all->pdata[i];
        if (g_str_equal(login->id, id))
            return secret_matches(key, login->key_digest) && has_cookie(request, login) ? login
                                                                                        : NULL;
    }
    return NULL;
}

void logins_end(Logins *logins, Request *request)
{
    HOLD(&logins->mutex);
    Login *login = find(logins, request);
    if (!login)
        return;
    set_cookie(request, login, "", 0);
    untie(logins, request_socket(request));
    drop(logins, login);
}

void logins_end_all(Logins *logins)
{
    HOLD(&logins->mutex);
    g_hash_table_remove_all(logins->codes);
    while (logins->all->len)
        drop(logins, logins->all->pdata[0]);
}

/* A browser leaves the Origin out of a GET to the page's own origin. */
static bool is_from_its_page(const Request *request, const Login *login)
{
    const char *origin = request_header(request, "Origin");
    if (origin)
        return g_str_equal(origin, login->origin);
    return g_str_equal(request_header(request, "Sec-Fetch-Site") ?: "same-origin", "same-origin");
}

bool logins_admit(Logins *logins, Request *request, Principal *principal, GError **error)
{
    int socket = request_socket(request);
    HOLD(&logins->mutex);
    drop_expired(logins);
    Login *login = find(logins, request);
    if (!login)
        return fail(error, ERROR_UNAUTHORIZED, "this login has ended; log in again");
    if (!is_from_its_page(request, login))
        return fail(error, ERROR_FORBIDDEN, "a login serves only the page that made it");
    if (!vouch(logins, login, socket, principal, error))
        return false;
    g_hash_table_insert(logins->sockets, GINT_TO_POINTER(socket), login);
    if (offered_key(request))
        request_add_response_header(request, PROTOCOL_HEADER, PROTOCOL);
    request_add_response_header(request, "Cache-Control", "no-store");
    request_add_response_header(request, "X-Content-Type-Options", "nosniff");
    return true;
}

void logins_forget(Logins *logins, int socket)
{
    HOLD(&logins->mutex);
    untie(logins, socket);
}

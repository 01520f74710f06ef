#include "image/authenticator.h"

enum {
    TOKEN_ANSWER_MAX = 256 << 10
};

/* A Bearer challenge's parameters; any may be NULL. */
typedef struct {
    char *realm;
    char *service;
    char *scope;
} Challenge;

static void challenge_clear(Challenge *challenge)
{
    g_free(challenge->realm);
    g_free(challenge->service);
    g_free(challenge->scope);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Challenge, challenge_clear)

void authenticator_clear(Authenticator *authenticator)
{
    g_clear_pointer(&authenticator->authorization, g_free);
    g_clear_pointer(&authenticator->obstacle, g_free);
    registry_login_clear(&authenticator->login);
}

bool authenticator_fail(const Authenticator *authenticator, GError **error)
{
    const char *registry = authenticator->reference->registry;
    const char *obstacle = authenticator->obstacle;
    if (authenticator->anonymous)
        return fail(error, ERROR_FORBIDDEN, "it asks for a login, which no mirror is given");
    if (authenticator->login.secret)
        return fail(error, ERROR_FORBIDDEN,
                    "%s refused the stored login for this image; check the image's name, or run "
                    "`docker login %s` again",
                    registry, registry);
    return fail(error, ERROR_FORBIDDEN,
                "%s shows no such image without a login; check the image's name, or run "
                "`docker login %s`%s%s",
                registry, registry, obstacle ? "; " : "", obstacle ? obstacle : "");
}

bool authenticator_is_quoted(const Authenticator *authenticator, const char *text)
{
    const char *secret = authenticator->login.secret;
    const char *sent = authenticator->authorization;
    return (secret && strstr(text, secret)) || (sent && strstr(text, strchr(sent, ' ') + 1));
}

/* The part of the WWW-Authenticate headers that follows the name of `scheme`, or NULL. */
static char *find_challenge(const Exchange *exchange, const char *scheme)
{
    g_autofree char *pattern = g_strdup_printf("(?:^|,)\\s*%s(?:\\s+|\\z)(.*)", scheme);
    const char *header;
    for (size_t i = 0; (header = exchange_header(exchange, "WWW-Authenticate", i)); i++) {
        g_auto(GStrv) parts =
            g_regex_split_simple(pattern, header, G_REGEX_CASELESS | G_REGEX_RAW, 0);
        if (g_strv_length(parts) > 1)
            return g_strdup(parts[1]);
    }
    return NULL;
}

/* The value of name=token or name="text", or NULL. Those before it are stepped over whole, since
 * a quoted one may hold commas. */
static char *find_parameter(const char *parameters, const char *name)
{
    g_autofree char *pattern =
        g_strdup_printf("^(?:[\\w-]++\\s*=\\s*(?:\"[^\"]*+\"|[^\",]*+)[\\s,]*+)*?"
                        "%s\\s*=\\s*(?|\"([^\"]++)\"|([^\",\\s]++))",
                        name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, parameters, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* A login that cannot be had must not stop the pull of a public image, so this fails only if the
 * wait is over. */
static bool find_login(Authenticator *authenticator, const Pull *pull, const Url *recipient,
                       GError **error)
{
    const Reference *reference = authenticator->reference;
    g_autoptr(GError) cause = NULL;
    authenticator_clear(authenticator);
    if (authenticator->anonymous)
        return true;
    if (!url_is_trusted(recipient, pull->settings.insecure))
        authenticator->obstacle =
            g_strdup_printf("no login is sent to %s in plain HTTP unless it is in images.insecure",
                            recipient->host);
    else if (!credentials_find(reference->registry, reference->repository, pull->wait,
                               &authenticator->login, &cause))
        authenticator->obstacle = g_strdup(cause->message);
    return wait_sleep(pull->wait, 0) || fail_errno(error, "cannot look for a login");
}

/* NULL unless there is a name and a password. */
static char *basic_authorization(const RegistryLogin *login)
{
    if (!login->username || !login->secret)
        return NULL;
    g_autofree char *pair = g_strconcat(login->username, ":", login->secret, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return g_strconcat("Basic ", encoded, NULL);
}

static void add_parameter(GString *query, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(query, "%s%s=", query->len ? "&" : "", name);
    g_string_append_uri_escaped(query, value, NULL, false);
}

/* OAuth 2 trades an identity token in a form; the older protocol takes a query. */
static GString *token_parameters(const Challenge *challenge, const char *identity_token)
{
    GString *parameters = g_string_new(NULL);
    add_parameter(parameters, "service", challenge->service);
    if (identity_token) {
        add_parameter(parameters, "scope", challenge->scope);
        add_parameter(parameters, "grant_type", "refresh_token");
        add_parameter(parameters, "refresh_token", identity_token);
        add_parameter(parameters, "client_id", "hutch");
        return parameters;
    }
    g_auto(GStrv) scopes = g_strsplit(challenge->scope, " ", -1);
    for (char **scope = scopes; *scope; scope++)
        add_parameter(parameters, "scope", *scope);
    return parameters;
}

static bool accept_token(Authenticator *authenticator, const Exchange *exchange, const Url *realm,
                         const Blob *body, GError **error)
{
    long status = exchange_status(exchange);
    if (status == 400 || status == 401 || status == 403)
        return authenticator_fail(authenticator, error);
    json_auto_t *answer = blob_parse(body, NULL);
    const char *token = json_get_string(answer, "token");
    if (!token || !*token)
        token = json_get_string(answer, "access_token");
    /* It goes into a header, where a line break would start another. */
    if (!token || !g_regex_match_simple("^[!-~]+\\z", token, 0, 0))
        return fail(error, ERROR_SETUP, "%s answered with status %ld and no valid token",
                    realm->host, status);
    authenticator->authorization = g_strconcat("Bearer ", token, NULL);
    return true;
}

static bool fetch_token(Authenticator *authenticator, const Downloader *downloader,
                        const Challenge *challenge, Url *realm, GError **error)
{
    const RegistryLogin *login = &authenticator->login;
    const char *identity_token = login->username ? NULL : login->secret;
    g_autoptr(GString) parameters = token_parameters(challenge, identity_token);
    g_autofree char *basic = basic_authorization(login);
    Fetch fetch = {realm, .authorization = basic, .limit = TOKEN_ANSWER_MAX};
    if (identity_token) {
        fetch.form = parameters->str;
    } else {
        g_autofree char *bare = realm->text;
        realm->text = g_strconcat(bare, strchr(bare, '?') ? "&" : "?", parameters->str, NULL);
    }
    auto_blob body = BLOB_CLOSED;
    return blob_create(&body, NULL, error) && download_run(downloader, &fetch, &body, error) &&
           accept_token(authenticator, downloader->exchange, realm, &body, error);
}

static bool answer_bearer(Authenticator *authenticator, const Downloader *downloader,
                          const Url *server, const char *parameters, GError **error)
{
    g_auto(Challenge) challenge = {find_parameter(parameters, "realm"),
                                   find_parameter(parameters, "service"),
                                   find_parameter(parameters, "scope")};
    if (!challenge.scope)
        challenge.scope =
            g_strdup_printf("repository:%s:pull", authenticator->reference->repository);
    g_auto(Url) realm = {0};
    if (!url_parse(challenge.realm ? challenge.realm : "", &realm, error))
        return fail_prefix(error, "%s names as its token server ", server->host);
    return find_login(authenticator, downloader->pull, &realm, error) &&
           fetch_token(authenticator, downloader, &challenge, &realm, error);
}

bool authenticator_answer(Authenticator *authenticator, const Downloader *downloader,
                          const Url *server, GError **error)
{
    g_autofree char *bearer = find_challenge(downloader->exchange, "Bearer");
    g_autofree char *basic = find_challenge(downloader->exchange, "Basic");
    if (bearer)
        return answer_bearer(authenticator, downloader, server, bearer, error);
    if (!basic)
        return fail(error, ERROR_FORBIDDEN, "%s offers neither Basic nor Bearer authentication",
                    server->host);
    if (!find_login(authenticator, downloader->pull, server, error))
        return false;
    authenticator->authorization = basic_authorization(&authenticator->login);
    return authenticator->authorization || authenticator_fail(authenticator, error);
}

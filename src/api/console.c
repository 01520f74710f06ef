/* The web console's own routes: its files, and logging in. For the rest it is a client like any. */

#include "api/handlers.h"
#include "base/paths.h"

/* xterm.js writes <style> elements. Trusted Types keep scripts from turning text into markup. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "                    \
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "              \
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

typedef struct {
    const char *key, *value;
} Pair;

static const Pair media_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

static const Pair headers[] = {
    {"Content-Security-Policy", POLICY},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-cache"},
};

static const char *media_type_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(media_types); i++)
        if (g_str_has_suffix(name, media_types[i].key))
            return media_types[i].value;
    return NULL;
}

static bool respond_asset(Request *request, const char *name, GError **error)
{
    g_autofree char *folder = path_of_data("web");
    g_autofree char *path = g_build_filename(folder, name, NULL);
    const char *media_type = media_type_of(name);
    char *data = NULL;
    size_t size = 0;
    if (!media_type || strstr(name, "..") || !g_file_get_contents(path, &data, &size, NULL))
        return fail(error, ERROR_NOT_FOUND, "the console has no such file");
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        request_add_response_header(request, headers[i].key, headers[i].value);
    g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);
    return respond_bytes(request, media_type, bytes);
}

bool get_console(Request *request, GError **error)
{
    return respond_asset(request, "index.html", error);
}

bool get_console_file(Request *request, GError **error)
{
    return respond_asset(request, request_segment(request, 0), error);
}

static Logins *logins_of(const Request *request)
{
    return listener_logins(((const Api *)request_context(request))->listener);
}

bool post_login_code(Request *request, GError **error)
{
    /* Else a token could be traded for a login that outlasts it. */
    if (*request_principal(request)->token)
        return fail(error, ERROR_FORBIDDEN,
                    "a code is made only over the Unix socket; from elsewhere, open this server's "
                    "address in a browser and log in with the token");
    g_autofree char *code = logins_offer(logins_of(request));
    return respond_json(request, STATUS_CREATED,
                        json_pack("{s:s, s:i}", "code", code, "expires_in", CODE_SECONDS));
}

bool post_login(Request *request, GError **error)
{
    static const Field fields[] = {{"secret", read_string, .required = true}, {0}};
    const Api *api = request_context(request);
    Principal principal = {0};
    g_strlcpy(principal.peer, request_principal(request)->peer, sizeof principal.peer);
    g_autofree char *secret = NULL;
    if (!request_read_body(request, fields, &secret, error))
        return false;
    g_autofree char *key =
        logins_begin(logins_of(request), request, g_strstrip(secret), &principal, error);
    if (!key)
        return false;
    audit_record(api->audit, &principal,
                 json_pack("{s:s, s:s}", "event", "login", "outcome", "ok"));
    request_add_response_header(request, "Cache-Control", "no-store");
    return respond_json(request, STATUS_CREATED, json_pack("{s:s}", "key", key));
}

bool delete_login(Request *request, G_GNUC_UNUSED GError **error)
{
    logins_end(logins_of(request), request);
    return respond_nothing(request);
}

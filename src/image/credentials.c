#include "image/credentials.h"

#include <errno.h>
#include <fcntl.h>

#include "base/json.h"
#include "image/credential-helper.h"
#include "image/reference.h"
#include "wire/fd.h"

enum {
    LOGIN_FILE_MAX = 1 << 20
};

typedef struct {
    const char *registry;
    const char *repository;
    Wait wait;
    RegistryLogin *login;
} Lookup;

void registry_login_clear(RegistryLogin *login)
{
    if (login->secret)
        explicit_bzero(login->secret, strlen(login->secret));
    g_free(login->username);
    g_free(login->secret);
    *login = (RegistryLogin){0};
}

static const char *filled(const char *text)
{
    return text && *text ? text : NULL;
}

/* 0 if `key` is not for this image, and more the closer it fits. Docker's keys may be URLs, whose
 * paths mean nothing; Podman's may name a part of a registry. */
static size_t key_fit(const char *key, const Lookup *lookup)
{
    g_autofree char *registry = reference_registry(key);
    if (!g_str_equal(registry, lookup->registry))
        return 0;
    const char *path = strchr(key, '/');
    if (!path)
        return 2;
    if (strstr(key, "://") || g_regex_match_simple("^/(v[12]/?)?\\z", path, 0, 0))
        return 1;
    g_autofree char *scope = g_strconcat(path + 1, "/", NULL);
    g_autofree char *name = g_strconcat(lookup->repository, "/", NULL);
    return g_str_has_prefix(name, scope) ? 2 + strlen(scope) : 0;
}

/* The key of `table` that fits best, or NULL. */
static const char *find_key(json_t *table, const Lookup *lookup)
{
    const char *best = NULL;
    const char *key;
    json_t *value;
    json_object_foreach (table, key, value)
        if (key_fit(key, lookup) > (best ? key_fit(best, lookup) : 0))
            best = key;
    return best;
}

static bool read_entry(const json_t *entry, RegistryLogin *login, GError **error)
{
    const char *token = filled(json_get_string(entry, "identitytoken"));
    const char *encoded = filled(json_get_string(entry, "auth"));
    const char *username = filled(json_get_string(entry, "username"));
    if (token) {
        login->secret = g_strdup(token);
    } else if (encoded) {
        size_t size = 0;
        g_autofree char *pair = (char *)g_base64_decode(encoded, &size);
        const char *colon = memchr(pair, ':', size);
        if (!colon)
            return fail(error, ERROR_INVALID, "\"auth\" is not USER:PASSWORD in base64");
        login->username = g_strndup(pair, (size_t)(colon - pair));
        login->secret = g_strndup(colon + 1, (size_t)(pair + size - colon - 1));
        /* What `echo USER:PASSWORD | base64` adds. */
        login->secret[strcspn(login->secret, "\r\n")] = '\0';
    } else if (username) {
        *login = (RegistryLogin){g_strdup(username), g_strdup(json_get_string(entry, "password"))};
    }
    return true;
}

static bool ask_helper(const char *helper, const char *key, const Lookup *lookup, GError **error)
{
    /* Helpers know a login by the name under which it was stored. */
    bool is_hub = g_str_equal(lookup->registry, DEFAULT_REGISTRY);
    const char *server = key ? key : is_hub ? "https://index.docker.io/v1/" : lookup->registry;
    return credential_helper_ask(helper, server, lookup->wait, lookup->login, error);
}

static bool search_settings(json_t *settings, const Lookup *lookup, GError **error)
{
    json_t *helpers = json_object_get(settings, "credHelpers");
    json_t *auths = json_object_get(settings, "auths");
    const char *helper_key = find_key(helpers, lookup);
    const char *key = find_key(auths, lookup);
    const char *helper = helper_key ? filled(json_get_string(helpers, helper_key))
                                    : filled(json_get_string(settings, "credsStore"));
    g_autoptr(GError) helper_error = NULL;
    if (helper)
        ask_helper(helper, key, lookup, &helper_error);
    if (key && !lookup->login->secret &&
        !read_entry(json_object_get(auths, key), lookup->login, error))
        return false;
    if (lookup->login->secret || !helper_error)
        return true;
    g_propagate_error(error, g_steal_pointer(&helper_error));
    return false;
}

static bool search_file(const char *path, const Lookup *lookup, GError **error)
{
    g_autofree char *text = g_malloc(LOGIN_FILE_MAX);
    if (!file_read_text(AT_FDCWD, path, text, LOGIN_FILE_MAX))
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    if (!*g_strchomp(text))
        return true;
    /* The parser's own message quotes the text near the mistake, which may be a secret. */
    json_auto_t *settings = json_parse_object(text, strlen(text), NULL);
    if (!settings)
        return fail(error, ERROR_INVALID, "%s is not a valid JSON object of under 1 MiB", path);
    return search_settings(settings, lookup, error) || fail_prefix(error, "%s: ", path);
}

/* `name` in the folder that `variable` gives, or else in `fallback` below the home; or NULL. */
static char *locate(const char *variable, const char *fallback, const char *name)
{
    const char *folder = filled(g_getenv(variable));
    const char *home = filled(g_getenv("HOME"));
    if (folder)
        return g_build_filename(folder, name, NULL);
    return fallback && home ? g_build_filename(home, fallback, name, NULL) : NULL;
}

bool credentials_find(const char *registry, const char *repository, Wait wait, RegistryLogin *login,
                      GError **error)
{
    Lookup lookup = {registry, repository, wait, login};
    g_autofree char *docker = locate("DOCKER_CONFIG", ".docker", "config.json");
    g_autofree char *podman = locate("XDG_RUNTIME_DIR", NULL, "containers/auth.json");
    g_autofree char *podman_kept = locate("XDG_CONFIG_HOME", ".config", "containers/auth.json");
    const char *paths[] = {filled(g_getenv("REGISTRY_AUTH_FILE")), docker, podman, podman_kept};
    g_autoptr(GError) first_error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && !login->secret; i++) {
        registry_login_clear(login);
        if (paths[i])
            search_file(paths[i], &lookup, first_error ? NULL : &first_error);
    }
    if (login->secret || !first_error)
        return true;
    g_propagate_error(error, g_steal_pointer(&first_error));
    return false;
}

#include "image/reference.h"

#include <linux/limits.h>
#include <unistd.h>

#include "image/digest.h"

#define HOST_LABEL "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
#define HOST "(" HOST_LABEL "(\\." HOST_LABEL ")*|\\[[0-9a-f:]+\\])"
#define COMPONENT "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"

enum {
    NAME_LENGTH_MAX = 255
};

static const struct {
    const char *prefix;
    bool is_archive;
} local_forms[] = {{"oci:", false}, {"docker-archive:", true}, {"oci-archive:", true}};

/* What people type that is no reference, or would name a stranger's image on Docker Hub. */
static const struct {
    const char *pattern;
    const char *advice;
} slips[] = {
    {"^\\z", "it is empty; name an image such as python:3.12"},
    {"^(?!docker:)[a-z]+://(?!/)", "it is a URL; write REGISTRY/NAME:TAG, with no scheme"},
    {"^(docker-daemon|containers-storage):",
     "Hutch does not read another engine's store; export the image with `docker save`"},
    {"^(\\.\\.?|~)(/|\\z)|^[^/:]+\\.(tar|tgz|tar\\.[a-z0-9]+)\\z", "a path must be absolute"},
    {"^(sha256:)?[0-9a-f]{64}\\z", "an id alone names no image; write NAME@sha256:DIGEST"},
};

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

void reference_clear(Reference *reference)
{
    g_free(reference->path);
    g_free(reference->registry);
    g_free(reference->repository);
    g_free(reference->version);
    *reference = (Reference){0};
}

char *reference_registry(const char *spelling)
{
    static const char *const docker_hub[] = {"index.docker.io", "registry-1.docker.io",
                                             "registry.hub.docker.com", NULL};
    const char *scheme_end = strstr(spelling, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : spelling;
    g_autofree char *host = g_ascii_strdown(start, (gssize)strcspn(start, "/"));
    return g_strdup(g_strv_contains(docker_hub, host) ? DEFAULT_REGISTRY : host);
}

/* Ends `text` at `mark`, and returns what followed. */
static const char *cut(char *mark)
{
    if (!mark)
        return NULL;
    *mark = '\0';
    return mark + 1;
}

static bool parse_version(const char *tag, const char *pin, Reference *reference, GError **error)
{
    Digest digest;
    if (tag && !matches("^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}\\z", tag))
        return fail(error, ERROR_INVALID,
                    "the tag \"%s\" must be 1 to 128 letters, digits, \"_\", \".\" and \"-\", and "
                    "start with neither of the last two",
                    tag);
    if (pin && !digest_parse(pin, &digest, error))
        return false;
    reference->version = g_strdup(pin ? pin : tag ? tag : "latest");
    return true;
}

static bool check_registry(const char *registry, GError **error)
{
    if (!matches("^" HOST "(:[^:]*)?\\z", registry))
        return fail(error, ERROR_INVALID, "the registry \"%s\" is no host name or address",
                    registry);
    const char *port = g_str_has_suffix(registry, "]") ? NULL : strrchr(registry, ':');
    return !port || g_ascii_string_to_unsigned(port + 1, 10, 1, 65535, NULL, NULL) ||
           fail(error, ERROR_INVALID, "the port \"%s\" is no number from 1 to 65535", port + 1);
}

static bool check_repository(const char *name, GError **error)
{
    if (!*name)
        return fail(error, ERROR_INVALID, "the image's name is missing");
    if (strlen(name) > NAME_LENGTH_MAX)
        return fail(error, ERROR_INVALID, "the name is longer than %d characters", NAME_LENGTH_MAX);
    if (matches("[A-Z]", name))
        return fail(error, ERROR_INVALID, "the name \"%s\" must be in lower case", name);
    return matches("^" COMPONENT "(/" COMPONENT ")*\\z", name) ||
           fail(
               error, ERROR_INVALID,
               "the name \"%s\" must be letters and digits, joined by \".\", \"_\", \"-\" or \"/\"",
               name);
}

bool reference_parse_name(const char *text, Reference *reference, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    const char *pin = cut(strchr(copy, '@'));
    const char *last_slash = strrchr(copy, '/');
    const char *tag = cut(strchr(last_slash ? last_slash : copy, ':'));
    /* As in Docker, only its look tells a registry from a user of Docker Hub. */
    bool has_registry = matches("^(localhost|[^/]*[.:][^/]*)/", copy);
    const char *name = has_registry ? cut(strchr(copy, '/')) : copy;
    reference->registry = reference_registry(has_registry ? copy : DEFAULT_REGISTRY);
    bool official = g_str_equal(reference->registry, DEFAULT_REGISTRY) && !strchr(name, '/');
    reference->repository = g_strconcat(official ? "library/" : "", name, NULL);
    return check_registry(reference->registry, error) && check_repository(name, error) &&
           parse_version(tag, pin, reference, error);
}

/* Both a path and the name after it may hold colons, so the longest path that exists wins. */
static size_t path_length(const char *text)
{
    g_autofree char *path = g_strdup(text);
    while (access(path, F_OK) < 0 && cut(strrchr(path, ':')))
        continue;
    return strlen(path);
}

static bool parse_path(const char *text, Reference *reference, GError **error)
{
    if (!g_path_is_absolute(text))
        return fail(error, ERROR_INVALID, "a path must be absolute");
    size_t length = path_length(text);
    g_autofree char *path = g_strndup(text, length);
    reference->path = g_canonicalize_filename(path + strspn(path, "/"), "/");
    reference->version = text[length] && text[length + 1] ? g_strdup(text + length + 1) : NULL;
    return true;
}

static bool parse_any(const char *text, Reference *reference, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(slips); i++)
        if (matches(slips[i].pattern, text))
            return fail(error, ERROR_INVALID, "%s", slips[i].advice);
    for (size_t i = 0; i < G_N_ELEMENTS(local_forms); i++) {
        if (g_str_has_prefix(text, local_forms[i].prefix)) {
            reference->is_archive = local_forms[i].is_archive;
            return parse_path(text + strlen(local_forms[i].prefix), reference, error);
        }
    }
    if (g_path_is_absolute(text) && parse_path(text, reference, error)) {
        reference->is_archive = !g_file_test(reference->path, G_FILE_TEST_IS_DIR);
        return true;
    }
    size_t scheme = g_str_has_prefix(text, "docker://") ? strlen("docker://") : 0;
    return reference_parse_name(text + scheme, reference, error);
}

bool reference_parse(const char *text, Reference *reference, GError **error)
{
    if (strlen(text) > PATH_MAX)
        return fail(error, ERROR_INVALID, "an image's reference is at most %d bytes", PATH_MAX);
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    /* This one is not quoted back, since it may hold a password. */
    if (matches("^([a-z]+://)?[^/@]*@[^/]*/", trimmed))
        return fail(error, ERROR_INVALID,
                    "an image's reference cannot hold a login; use `docker login`");
    return parse_any(trimmed, reference, error) ||
           fail_prefix(error, "\"%s\" is not an image's reference: ", trimmed);
}

char *reference_format(const Reference *reference)
{
    /* White space at its end would be trimmed when it is read again. */
    if (reference->path)
        return g_strconcat(reference->is_archive ? "docker-archive:" : "oci:", reference->path,
                           matches("\\s\\z", reference->path) ? "/" : "",
                           reference->version ? ":" : NULL, reference->version, NULL);
    bool pinned = g_str_has_prefix(reference->version, DIGEST_PREFIX);
    return g_strdup_printf("docker://%s/%s%c%s", reference->registry, reference->repository,
                           pinned ? '@' : ':', reference->version);
}

#include "cli/values.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "wire/fd.h"

json_t *value_text(const char *text, GError **error)
{
    return json_string(text) ?: fail_null(error, ERROR_INVALID, "\"%s\" is not UTF-8", text);
}

json_t *value_count(const char *text, GError **error)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT32_MAX, &count, NULL))
        return fail_null(error, ERROR_INVALID, "\"%s\" is not a whole number from 1 up", text);
    return json_integer((json_int_t)count);
}

json_t *value_cores(const char *text, GError **error)
{
    char *end = NULL;
    double cores = g_ascii_strtod(text, &end);
    if (*end || !isfinite(cores) || cores <= 0)
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" is not a number of cores; write one like 2 or 0.5", text);
    return json_real(cores);
}

json_t *value_size(const char *text, GError **error)
{
    uint64_t bytes = 0;
    return parse_size(text, &bytes, error) ? json_integer((json_int_t)bytes) : NULL;
}

json_t *value_duration(const char *text, GError **error)
{
    int64_t ms = 0;
    return parse_duration(text, &ms, error) ? json_real((double)ms / 1000) : NULL;
}

json_t *value_limits(const char *text, GError **error)
{
    if (strcmp(text, "strict") != 0 && strcmp(text, "best-effort") != 0)
        return fail_null(error, ERROR_INVALID, "\"%s\" is neither strict nor best-effort", text);
    return json_string(text);
}

json_t *value_variable(const char *text, GError **error)
{
    const char *equals = strchr(text, '=');
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    const char *value = equals ? equals + 1 : g_getenv(name);
    if (!*name)
        return fail_null(error, ERROR_INVALID, "\"%s\" has no name; write NAME=value", text);
    if (!value)
        return fail_null(error, ERROR_INVALID, "%s is not set here; export it, or write %s=value",
                         name, name);
    return json_pack("{ss}", name, value)
               ?: fail_null(error, ERROR_INVALID, "the value of %s is not UTF-8", name);
}

json_t *value_port(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    guint64 ports[2] = {0};
    bool valid = parts[0] != NULL;
    for (size_t i = 0; valid && i < COUNT(ports) && parts[i]; i++)
        valid = g_ascii_string_to_unsigned(parts[i], 10, 1, UINT16_MAX, &ports[i], NULL);
    if (!valid)
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" is not PORT or PORT:HOST_PORT, with numbers from 1 to 65535",
                         text);
    return json_pack("{si so*}", "port", (int)ports[0], "host_port",
                     ports[1] ? json_integer((json_int_t)ports[1]) : NULL);
}

/* The folder is resolved by the kernel, since ".." after a link cannot be worked out from the text.
 * The last part stays as it is: a link to a template finds its scripts beside the link. */
static char *make_absolute(const char *text, GError **error)
{
    /* A shell leaves the tilde alone in --flag=~/file. */
    g_autofree char *path = g_str_has_prefix(text, "~/")
                                ? g_build_filename(g_get_home_dir(), text + 1, NULL)
                                : g_strdup(text);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *resolved = realpath(folder, NULL);
    if (!resolved)
        return fail_null(error, ERROR_INVALID, "cannot use \"%s\": %s", text, strerror(errno));
    return g_canonicalize_filename(name, resolved);
}

json_t *value_new_path(const char *text, GError **error)
{
    if (!*text)
        return fail_null(error, ERROR_INVALID, "the path is empty");
    g_autofree char *path = make_absolute(text, error);
    return path ? value_text(path, error) : NULL;
}

json_t *value_path(const char *text, GError **error)
{
    g_autofree char *path = make_absolute(text, error);
    if (path && (!*text || access(path, F_OK) < 0))
        return fail_null(error, ERROR_INVALID, "cannot use \"%s\": %s", text,
                         strerror(*text ? errno : ENOENT));
    return path ? value_text(path, error) : NULL;
}

static bool starts_as_path(const char *text)
{
    return *text == '/' || g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../") ||
           g_str_has_prefix(text, "~/");
}

json_t *value_template(const char *text, GError **error)
{
    const char *suffix = strrchr(text, '.');
    bool is_file = starts_as_path(text) || (suffix && g_ascii_strcasecmp(suffix, ".toml") == 0);
    return is_file ? value_path(text, error) : value_text(text, error);
}

json_t *value_image(const char *text, GError **error)
{
    bool has_scheme = g_str_has_prefix(text, "oci:") || g_str_has_prefix(text, "oci-archive:") ||
                      g_str_has_prefix(text, "docker-archive:");
    if (!has_scheme && !starts_as_path(text))
        return value_text(text, error);
    const char *start = has_scheme ? strchr(text, ':') + 1 : text;
    const char *tag = strchrnul(start, ':');
    g_autofree char *given = g_strndup(start, (size_t)(tag - start));
    g_autofree char *path = make_absolute(given, error);
    if (!path)
        return NULL;
    g_autofree char *reference = g_strdup_printf("%.*s%s%s", (int)(start - text), text, path, tag);
    return value_text(reference, error);
}

json_t *value_mount(const char *text, GError **error)
{
    bool writable = g_str_has_suffix(text, ":rw");
    size_t suffix = writable || g_str_has_suffix(text, ":ro") ? strlen(":rw") : 0;
    g_autofree char *source = g_strndup(text, strlen(text) - suffix);
    char *colon = strrchr(source, ':');
    if (!colon || colon == source || colon[1] != '/')
        return fail_null(error, ERROR_INVALID,
                         "\"%s\" is not SRC:DST, SRC:DST:ro or SRC:DST:rw with an absolute DST; "
                         "write one like .:/workspace:rw",
                         text);
    *colon = '\0';
    json_t *path = value_path(source, error);
    if (!path)
        return NULL;
    return json_pack("{so ss sb}", "source", path, "destination", colon + 1, "read_only",
                     !writable);
}

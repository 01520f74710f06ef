#include "config/server.h"

char *host_of_authority(const char *text)
{
    g_autofree char *url = g_strconcat("//", text, NULL);
    g_autofree char *host = NULL;
    if (strpbrk(text, "/\\@?#%*, ") ||
        !g_uri_split(url, G_URI_FLAGS_NONE, NULL, NULL, &host, NULL, NULL, NULL, NULL, NULL) ||
        !host || !*host)
        return NULL;
    return g_ascii_strdown(host, -1);
}

char *listen_address_split(const char *text, uint16_t *port, GError **error)
{
    const char *colon = strrchr(text, ':');
    g_autofree char *host = colon && colon > text ? host_of_authority(text) : g_strdup("127.0.0.1");
    guint64 number = 0;
    if (!host ||
        !g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, UINT16_MAX, &number, NULL))
        return fail_null(
            error, ERROR_INVALID,
            "\"%s\" is not [HOST:]PORT; write one like 7420, 0.0.0.0:7420 or [::]:7420", text);
    *port = (uint16_t)number;
    return g_steal_pointer(&host);
}

static bool read_address(const Field *field, json_t *value, void *member, GError **error)
{
    json_auto_t *text = json_is_integer(value)
                            ? json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value))
                            : json_incref(value);
    if (!read_string(field, text, member, error))
        return false;
    if (g_str_equal(*(char **)member, LISTEN_OFF))
        return true;
    uint16_t port = 0;
    g_autofree char *host = listen_address_split(*(char **)member, &port, error);
    return host != NULL;
}

static bool read_path(const Field *field, json_t *value, void *member, GError **error)
{
    return read_string(field, value, member, error) &&
           (g_path_is_absolute(*(char **)member) ||
            fail(error, ERROR_INVALID, "it must be a file's absolute path"));
}

static bool read_hosts(const Field *field, json_t *value, void *member, GError **error)
{
    if (!read_strings(field, value, member, error))
        return false;
    for (char **name = *(char ***)member; *name; name++) {
        char *host = host_of_authority(*name);
        if (!host)
            return fail(error, ERROR_INVALID, "\"%s\" is not a name like hutch.example.org", *name);
        g_free(*name);
        *name = host;
    }
    return true;
}

const Field server_config_fields[] = {
    FIELD(ServerConfig, listen, read_address),
    FIELD(ServerConfig, tls_cert, read_path),
    FIELD(ServerConfig, tls_key, read_path),
    FIELD(ServerConfig, allowed_hosts, read_hosts),
    {0},
};

void server_config_clear(ServerConfig *config)
{
    g_free(config->listen);
    g_free(config->tls_cert);
    g_free(config->tls_key);
    g_strfreev(config->allowed_hosts);
    *config = (ServerConfig){0};
}

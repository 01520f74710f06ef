#include "template/probe.h"

#include "template/values.h"

void command_line_clear(CommandLine *command)
{
    g_free(command->shell);
    g_strfreev(command->argv);
    *command = (CommandLine){0};
}

bool read_command_line(const Field *field, json_t *value, void *member, GError **error)
{
    CommandLine *command = member;
    command_line_clear(command);
    if (json_is_string(value))
        return read_text(field, value, &command->shell, error);
    if (!json_is_array(value))
        return fail_type("a string for the shell, or a list of arguments", value, error);
    return read_strings(field, value, &command->argv, error) &&
           ((command->argv[0] && *command->argv[0]) ||
            fail(error, ERROR_INVALID, "is empty; start the list with the program to run"));
}

json_t *command_line_to_json(const CommandLine *command)
{
    if (command->argv)
        return json_from_strings(command->argv);
    return command->shell ? json_from_text(command->shell) : NULL;
}

void probe_clear(Probe *probe)
{
    command_line_clear(&probe->exec);
    g_free(probe->http.path);
    *probe = (Probe){0};
}

/* "PORT", ":PORT", "HOST:PORT", or "HOST", which leaves `*port` as it is. */
static bool parse_endpoint(const char *text, int64_t *port, GError **error)
{
    static const char *const loopback[] = {"", "localhost", "127.0.0.1", "0.0.0.0", "[::1]", NULL};
    const char *colon = g_str_has_suffix(text, "]") ? NULL : strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text[strspn(text, G_CSET_DIGITS)] ? NULL : text;
    g_autofree char *host = g_ascii_strdown(text, colon ? colon - text : digits ? 0 : -1);
    if (!g_strv_contains(loopback, host))
        return fail(error, ERROR_INVALID,
                    "\"%s\" is not the sandbox's loopback; write localhost, or probe with exec",
                    host);
    if (digits ? g_ascii_string_to_signed(digits, 10, 1, UINT16_MAX, port, NULL) : *port > 0)
        return true;
    return fail(error, ERROR_INVALID, "expected a port from 1 to 65535, as in \"localhost:8000\"");
}

static bool read_address(json_t *value, char **address, GError **error)
{
    if (!json_is_integer(value))
        return read_text(NULL, value, address, error);
    *address = g_strdup_printf(":%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return true;
}

static const char *skip_scheme(const char *address, const char *scheme)
{
    size_t length = strlen(scheme);
    return g_ascii_strncasecmp(address, scheme, length) == 0 ? address + length : address;
}

static bool read_tcp(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    g_autofree char *address = NULL;
    return read_address(value, &address, error) &&
           parse_endpoint(skip_scheme(g_strstrip(address), "tcp://"), member, error);
}

/* `member` is the whole Probe. */
static bool read_http(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    Probe *probe = member;
    g_autofree char *address = NULL;
    if (!read_address(value, &address, error))
        return false;
    const char *url = skip_scheme(g_strstrip(address), "http://");
    size_t length = strcspn(url, "/?#");
    if (g_str_has_prefix(url + length, "//") && length > 0 && url[length - 1] == ':')
        return fail(error, ERROR_INVALID,
                    "only http:// is spoken; probe the port with tcp, or run curl with exec");
    g_autofree char *endpoint = g_strndup(url, length);
    g_autofree char *target = g_strdup_printf("%s%.*s", url[length] == '/' ? "" : "/",
                                              (int)strcspn(url + length, "#"), url + length);
    /* The path goes into a request line, where a space or a line break would end it. */
    probe->http.path =
        g_uri_escape_string(target, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "?%", false);
    probe->http.port = 80;
    return parse_endpoint(endpoint, &probe->http.port, error);
}

bool read_probe(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    static const Field fields[] = {
        FIELD(Probe, exec, read_command_line),
        FIELD(Probe, tcp, read_tcp),
        {"http", read_http},
        {0},
    };
    probe_clear(member);
    if (!json_is_object(value))
        return fail_type("a table such as { tcp = 8000 } or { exec = \"COMMAND\" }", value, error);
    return fields_read(fields, value, member, error) &&
           (json_object_size(value) <= 1 ||
            fail(error, ERROR_INVALID, "takes one of exec, tcp and http; remove the others"));
}

json_t *probe_to_json(const Probe *probe)
{
    if (probe->tcp)
        return json_pack("{s:i}", "tcp", (int)probe->tcp);
    if (probe->http.port)
        return json_pack(
            "{s:o}", "http",
            json_sprintf("http://localhost:%d%s", (int)probe->http.port, probe->http.path));
    return json_pack("{s:o*}", "exec", command_line_to_json(&probe->exec));
}

/* What clients send to hutchd's server, and the skills that MCP shows them. */
#include <fcntl.h>
#include <sys/socket.h>

#include "api/bay/verbs.h"
#include "api/handlers.h"
#include "fuzz.h"
#include "http/form.h"
#include "http/websocket.h"
#include "session/skills.h"

typedef struct {
    char *path;
    bool flag;
    uint64_t count;
} Query;

static bool echo(Request *request, GError **error)
{
    static const Field fields[] = {FIELD(Query, path, read_string),
                                   FIELD(Query, flag, read_query_bool),
                                   FIELD(Query, count, read_query_count),
                                   {0}};
    Query query = {0};
    bool taken = request_read_query(request, fields, &query, error);
    fields_clear(fields, &query);
    g_assert_true(*request_segment(request, 0));
    return taken && respond_json(request, STATUS_OK, request_body(request, error));
}

static bool take_piece(void *target, const char *name, G_GNUC_UNUSED uint64_t offset,
                       const void *data, size_t size, G_GNUC_UNUSED GError **error)
{
    buffer_put_string(target, name);
    buffer_put(target, data, size);
    return true;
}

static bool finish_form(G_GNUC_UNUSED void *target, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void release_form(void *target)
{
    buffer_clear(target);
    g_free(target);
}

static bool take_form(Request *request, GError **error)
{
    return request_receive_form(
        request, (FormSink){take_piece, finish_form, release_form, g_new0(Buffer, 1)}, error);
}

static void listen_to_all(WebSocket *socket, G_GNUC_UNUSED void *nothing)
{
    websocket_set_limit(socket, 256);
    for (Message message; websocket_receive(socket, &message, NULL);)
        g_assert_true(!message.data || g_bytes_get_size(message.data) <= 256);
}

static bool upgrade(Request *request, GError **error)
{
    return respond_websocket(request, listen_to_all, NULL, g_free, error);
}

/* A home with one skill, and no computer. It lasts as long as the program. */
static Api *api(void)
{
    static Store store = {"/tmp/home"};
    static Preparer preparer = {.store = &store};
    static Sessions sessions = {&preparer};
    static Api made = {.sessions = &sessions};
    if (made.settings)
        return &made;
    lay_file("home/config.json", reader_of("{\"computer_use\": {\"runtime\": \"none\"}}"));
    lay_file("home/skills/one/SKILL.md", reader_of("---\ndescription: One\n---\n"));
    made.settings = preparer.settings = settings_open(store.home, NULL);
    made.audit = sessions.audit = audit_open(store.home, NULL);
    return &made;
}

/* Returns whether the answer starts with `success`. */
static bool ask(Reader request, const char *success)
{
    static const Route routes[] = {
        {"POST", "/echo/{name}", echo, TAKES_QUERY | TAKES_BODY},
        {"POST", "/form", take_form, TAKES_STREAM},
        {"GET", "/socket", upgrade},
        {"POST", "/mcp", post_mcp, TAKES_QUERY | TAKES_BODY},
        {0},
    };
    static Server *server;
    if (!server)
        server = server_start(socket_listen("/tmp/hutchd.sock"),
                              (ServerOptions){routes, api(), admit_socket_owner}, NULL);
    auto_fd client = socket_connect_at(AT_FDCWD, "hutchd.sock", WAIT_FOREVER);
    fd_write(client, request.data, request.left, WAIT_FOREVER);
    shutdown(client, SHUT_WR);
    g_autoptr(GString) answer = g_string_new(NULL);
    char block[4096];
    for (ssize_t got; (got = fd_read(client, block, sizeof block, WAIT_FOREVER)) > 0;)
        g_string_append_len(answer, block, got);
    g_assert_false(g_str_has_prefix(answer->str, "HTTP/1.1 500") &&
                   strstr(answer->str, "\"code\""));
    return g_str_has_prefix(answer->str, success);
}

/* With the length of `body` as its last header. */
static bool ask_with(const char *head, Reader body, const char *success)
{
    g_autoptr(GString) request = g_string_new(head);
    g_string_append_printf(request, "Content-Length: %zu\r\n\r\n", body.left);
    g_string_append_len(request, (const char *)body.data, (gssize)body.left);
    return ask((Reader){(const uint8_t *)request->str, request->len}, success);
}

static bool http_request(const Input *input, G_GNUC_UNUSED GError **error)
{
    return ask(input->bytes, "HTTP/1.1 200");
}

static bool http_form(const Input *input, G_GNUC_UNUSED GError **error)
{
    return ask_with("POST /form HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=cut\r\n",
                    input->bytes, "HTTP/1.1 204");
}

static bool http_websocket(const Input *input, G_GNUC_UNUSED GError **error)
{
    return ask(input->bytes, "HTTP/1.1 101");
}

static bool mcp(const Input *input, G_GNUC_UNUSED GError **error)
{
    return ask_with("POST /mcp HTTP/1.1\r\nHutch-Transport: stdio\r\n", input->bytes,
                    "HTTP/1.1 20");
}

static bool skill(const Input *input, GError **error)
{
    Caller caller = {PRINCIPAL_OPERATOR};
    g_autoptr(Session) session = session_find(api()->sessions, &caller, NULL);
    lay_file("home/skills/one/SKILL.md", input->bytes);
    json_auto_t *read = skills_read(session, "one", error);
    g_assert_true(is_sound(json_incref(read)));
    return !json_get_string(read, "problem");
}

static bool bay_command(const Input *input, GError **error)
{
    const char *tool = NULL;
    return is_sound(verbs_translate(input->text, &tool, error));
}

const Target http_targets[] = {
    {"http-request", http_request},
    {"http-form", http_form},
    {"http-websocket", http_websocket},
    {"mcp", mcp},
    {"skill", skill},
    {"bay-command", bay_command},
    {0},
};

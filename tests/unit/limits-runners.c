/* The limits on what runners say. */
#include "provider/remote/message.h"
#include "provider/remote/stock.h"
#include "stated-limits.h"

static bool streams(size_t count, GError **error)
{
    g_autoptr(Link) link = link_new("a runner", NULL);
    for (; count > 0; count--) {
        auto_fd stream = link_connect(link, "machine");
        if (stream < 0)
            return fail_errno(error, "cannot connect");
    }
    return true;
}

static ssize_t receive_header(void *rest, void *data, size_t size)
{
    return (ssize_t)reader_take(rest, data, size);
}

static ssize_t send_nowhere(G_GNUC_UNUSED void *rest, G_GNUC_UNUSED const void *data, size_t size)
{
    return (ssize_t)size;
}

static void serve_link(WebSocket *socket, void *why)
{
    g_autoptr(Link) link = link_new("a runner", NULL);
    link_serve(link, socket, &(LinkService){.heartbeat = HEARTBEAT_MS, .cancel_fd = -1}, why);
}

/* Its header is enough for a refusal. One that fits is waited for, until its sender has gone. */
static bool link_message(size_t size, GError **error)
{
    uint8_t header[11] = {0x82, 127, 0, 0, 0, 0, size >> 24, size >> 16, size >> 8, size};
    auto_fd ended = socket_saying((Reader){0});
    Carrier carrier = {ended, receive_header, send_nowhere, &(Reader){header, sizeof header}};
    websocket_run_client(carrier, serve_link, error);
    if (error_kind(*error) == ERROR_CANCELLED)
        g_clear_error(error);
    return !*error;
}

static bool unread_pushes(size_t size, GError **error)
{
    g_autofree char *data = g_malloc0(size);
    g_autoptr(Link) link = link_new("a runner", NULL);
    g_autoptr(GHashTable) pipes = g_hash_table_new(g_str_hash, g_str_equal);
    Peer peer = {.link = link, .pipes = pipes};
    Pipe pipe = {&peer, .id = "s"};
    g_hash_table_insert(pipes, pipe.id, &pipe);
    json_auto_t *push =
        message_new(NULL, "stdio_data",
                    json_pack("{s:s, s:o}", "stream_id", "s", "data", json_from_data(data, size)));
    stock_take_push(&peer, push);
    auto_buffer output = {0};
    return pipe_take(&pipe, &output, &(bool){false}, error) && output.length == size;
}

const Limit runner_limits[] = {
    {"streams of a runner's link", streams, 1024, "cannot connect"},
    {"a runner's message", link_message, 96 << 20, "at most 96 MiB"},
    {"unread output on xbot's runner", unread_pushes, 16 << 20, "16 MiB ahead"},
    {0},
};

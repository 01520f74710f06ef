#include "base/id.h"
#include "base/lock.h"
#include "provider/remote/stock.h"

enum {
    /* The protocol has no way to slow a stream. */
    UNREAD_MAX = 16 << 20,
    TURN_MS = 100,
};

/* Takes over `body`. */
static bool tell(const Pipe *pipe, const char *type, json_t *body, Wait wait, GError **error)
{
    json_object_set_new(body, "stream_id", json_string(pipe->id));
    return link_send(pipe->peer->link, message_new(NULL, type, body), wait, error);
}

static bool close_pipe(void *pipe, Wait wait, GError **error)
{
    return tell(pipe, ((Pipe *)pipe)->is_terminal ? "pty_close" : "stdio_close", json_object(),
                wait, error);
}

/* Its reader may never come back, so what overflows is ended from here. */
static void keep(Pipe *pipe, GBytes *data)
{
    Wait at_once = wait_at_most(WAIT_FOREVER, 0);
    if (pipe->overflowed)
        return;
    pipe->overflowed = pipe->unread.length + g_bytes_get_size(data) > UNREAD_MAX;
    if (!pipe->overflowed)
        buffer_put(&pipe->unread, g_bytes_get_data(data, NULL), g_bytes_get_size(data));
    else if (pipe->source)
        tell(pipe, "bg_kill", json_pack("{s:s}", "task_id", pipe->source), at_once, NULL);
    else
        close_pipe(pipe, at_once, NULL);
}

void stock_take_push(void *context, json_t *message)
{
    static const Field fields[] = {{"data", read_data}, {0}};
    Peer *peer = context;
    json_t *body = json_object_get(message, "body");
    g_autoptr(GBytes) data = NULL;
    HOLD(&peer->mutex);
    Pipe *pipe = g_hash_table_lookup(peer->pipes, json_get_string(body, "stream_id") ?: "");
    if (!pipe || pipe->ended || !fields_read_known(fields, body, &data, NULL))
        return;
    if (message_is(message, "stdio_exit") || message_is(message, "pty_exit")) {
        pipe->ended = true;
        pipe->returncode = stock_returncode(body);
    } else if (data && (message_is(message, "stdio_data") || message_is(message, "pty_data"))) {
        keep(pipe, data);
    }
    g_cond_broadcast(&peer->news);
}

static void list_pipe(Pipe *pipe, bool is_open)
{
    HOLD(&pipe->peer->mutex);
    if (is_open)
        g_hash_table_insert(pipe->peer->pipes, pipe->id, pipe);
    else
        g_hash_table_remove(pipe->peer->pipes, pipe->id);
}

void pipe_free(void *pointer)
{
    Pipe *pipe = pointer;
    if (!pipe)
        return;
    list_pipe(pipe, false);
    buffer_clear(&pipe->unread);
    peer_unref(pipe->peer);
    g_free(pipe->id);
    g_free(pipe);
}

Pipe *pipe_start(Peer *peer, bool is_terminal, json_t *command, Wait wait, GError **error)
{
    Pipe *pipe = g_memdup2(&(Pipe){peer_ref(peer), is_terminal, id_new()}, sizeof *pipe);
    /* Here the program stands apart from its arguments. */
    json_t *words = json_object_get(command, "args");
    json_object_set(command, "command", json_array_get(words, 0));
    json_array_remove(words, 0);
    json_object_set_new(command, "stream_id", json_string(pipe->id));
    list_pipe(pipe, true);
    if (stock_do(peer, is_terminal ? "pty_create" : "stdio_start", command, wait, error))
        return pipe;
    pipe_free(pipe);
    return NULL;
}

static bool has_news(const Pipe *pipe)
{
    return pipe && (pipe->unread.length || pipe->ended);
}

void pipes_await(Peer *peer, const Pipe *first, const Pipe *second)
{
    int64_t deadline = g_get_monotonic_time() + TURN_MS * G_TIME_SPAN_MILLISECOND;
    HOLD(&peer->mutex);
    while (!has_news(first) && !has_news(second) &&
           g_cond_wait_until(&peer->news, &peer->mutex, deadline))
        continue;
}

bool pipe_take(Pipe *pipe, Buffer *output, bool *ended, GError **error)
{
    HOLD(&pipe->peer->mutex);
    if (pipe->overflowed)
        return fail(error, ERROR_TOO_LARGE,
                    "the command was killed: it got 16 MiB ahead of its reader, and xbot's runner "
                    "cannot be slowed");
    buffer_put(output, pipe->unread.data, pipe->unread.length);
    buffer_clear(&pipe->unread);
    *ended = pipe->ended;
    return pipe->ended || link_check(pipe->peer->link, error);
}

bool pipe_feed(void *pipe, Reader data, Wait wait, GError **error)
{
    if (!data.left)
        return close_pipe(pipe, wait, error);
    return tell(pipe, ((Pipe *)pipe)->is_terminal ? "pty_stdin" : "stdio_write",
                json_pack("{s:o}", "data", json_from_data(data.data, data.left)), wait, error);
}

static void *start(void *backend, const ProxyCommand *command, Wait wait, GError **error)
{
    g_autoptr(Peer) peer = stock_reach(backend, error);
    if (!peer)
        return NULL;
    json_t *body = stock_command(peer, command, "cd -- \"$0\" && exec \"$@\"");
    json_object_update_new(
        body, json_pack("{s:i, s:i}", "rows", (int)command->rows, "cols", (int)command->cols));
    return pipe_start(peer, command->rows > 0, body, wait, error);
}

static bool poll_pipe(void *pointer, ProxyNews *news, G_GNUC_UNUSED Wait wait, GError **error)
{
    Pipe *pipe = pointer;
    pipes_await(pipe->peer, pipe, NULL);
    bool is_well = pipe_take(pipe, &news->output[0], &news->ended, error);
    news->returncode = news->ended ? pipe->returncode : 0;
    return is_well;
}

static bool resize(void *pipe, unsigned rows, unsigned cols, Wait wait, GError **error)
{
    return tell(pipe, "pty_resize", json_pack("{s:i, s:i}", "rows", (int)rows, "cols", (int)cols),
                wait, error);
}

const ProxyTasks stock_stdio = {start, poll_pipe, close_pipe, pipe_feed, .release = pipe_free};
const ProxyTasks stock_terminal = {start, poll_pipe, close_pipe, pipe_feed, resize, pipe_free};

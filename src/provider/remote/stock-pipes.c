/* Commands on xbot's runner whose output is pushed: its stdio streams and terminals. */

#include "base/id.h"
#include "base/lock.h"
#include "provider/remote/stock.h"

enum {
    /* The protocol has no way to slow a stream. */
    UNREAD_MAX = 16 << 20,
    TURN_MS = 100,
};

typedef struct {
    const char *start, *write, *close;
} Verbs;

static const Verbs stdio_verbs = {"stdio_start", "stdio_write", "stdio_close"};
static const Verbs terminal_verbs = {"pty_create", "pty_stdin", "pty_close"};

typedef struct {
    Peer *peer;
    const Verbs *verbs;
    char *id;
    /* The runner drops a stream's stderr, and cannot kill it. So on a POSIX machine there is a file
     * with its pid on the first line, and then its stderr. This is a shell's word for it, or NULL.
     */
    char *side_file;

    /* Under the peer's lock. */
    Buffer unread;
    bool overflowed, ended;
    int returncode;
} Pipe;

void stock_take_push(void *context, json_t *message)
{
    static const Field fields[] = {{"data", read_data}, {0}};
    Peer *peer = context;
    json_t *body = json_object_get(message, "body");
    g_autoptr(GBytes) data = NULL;
    HOLD(&peer->mutex);
    Pipe *pipe = g_hash_table_lookup(peer->pipes, json_get_string(body, "stream_id") ?: "");
    if (!pipe || pipe->ended || !body_read(fields, body, &data, NULL))
        return;
    if (message_is(message, "stdio_exit") || message_is(message, "pty_exit")) {
        pipe->ended = true;
        pipe->returncode = stock_returncode(body);
    } else if (data && (message_is(message, "stdio_data") || message_is(message, "pty_data"))) {
        pipe->overflowed |= pipe->unread.length + g_bytes_get_size(data) > UNREAD_MAX;
        if (!pipe->overflowed)
            buffer_put(&pipe->unread, g_bytes_get_data(data, NULL), g_bytes_get_size(data));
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

static void release(void *pointer)
{
    Pipe *pipe = pointer;
    list_pipe(pipe, false);
    buffer_clear(&pipe->unread);
    peer_unref(pipe->peer);
    g_free(pipe->side_file);
    g_free(pipe->id);
    g_free(pipe);
}

static void *start(const Verbs *verbs, void *backend, const ProxyCommand *command, Wait wait,
                   GError **error)
{
    Peer *peer = stock_reach(backend, error);
    if (!peer)
        return NULL;
    Pipe *pipe = g_memdup2(&(Pipe){peer, verbs, id_new()}, sizeof *pipe);
    g_autofree char *prelude = NULL;
    if (verbs == &stdio_verbs && stock_is_posix(peer)) {
        pipe->side_file = g_strdup_printf("\"${TMPDIR:-/tmp}/hutch-%s\"", pipe->id);
        prelude =
            g_strdup_printf("(umask 077; echo $$ >%s) && 2>>%s ", pipe->side_file, pipe->side_file);
    }
    json_t *body = stock_command(peer, command, prelude ?: "");
    /* Here the program stands apart from its arguments. */
    json_t *words = json_object_get(body, "args");
    json_object_set(body, "command", json_array_get(words, 0));
    json_array_remove(words, 0);
    json_object_update_new(body, json_pack("{s:s, s:i, s:i}", "stream_id", pipe->id, "rows",
                                           (int)command->rows, "cols", (int)command->cols));
    list_pipe(pipe, true);
    if (stock_do(peer, verbs->start, body, wait, error))
        return pipe;
    release(pipe);
    return NULL;
}

static void *start_stdio(void *backend, const ProxyCommand *command, Wait wait, GError **error)
{
    return start(&stdio_verbs, backend, command, wait, error);
}

static void *start_terminal(void *backend, const ProxyCommand *command, Wait wait, GError **error)
{
    return start(&terminal_verbs, backend, command, wait, error);
}

/* Runs a script that has the side file's path in $f. */
static json_t *use_side_file(const Pipe *pipe, const char *script, Wait wait, GError **error)
{
    json_t *body = json_pack("{s:s+++, s:b, s:i}", "command", "f=", pipe->side_file, "; ", script,
                             "shell", true, "timeout", 0);
    return link_call(pipe->peer->link, "exec", body, wait, error);
}

static bool take_unread(Pipe *pipe, ProxyNews *news, GError **error)
{
    Peer *peer = pipe->peer;
    HOLD(&peer->mutex);
    if (!pipe->unread.length && !pipe->ended)
        g_cond_wait_until(&peer->news, &peer->mutex,
                          g_get_monotonic_time() + TURN_MS * G_TIME_SPAN_MILLISECOND);
    if (pipe->overflowed)
        return fail(error, ERROR_TOO_LARGE,
                    "the command was killed: it got 16 MiB ahead of its reader, and xbot's runner "
                    "cannot be slowed");
    buffer_put(&news->output[0], pipe->unread.data, pipe->unread.length);
    buffer_clear(&pipe->unread);
    news->ended = pipe->ended;
    news->returncode = pipe->returncode;
    return pipe->ended || link_check(peer->link, error);
}

static bool poll_pipe(void *pointer, ProxyNews *news, Wait wait, GError **error)
{
    Pipe *pipe = pointer;
    if (!take_unread(pipe, news, error))
        return false;
    if (!news->ended || !pipe->side_file)
        return true;
    json_auto_t *result =
        use_side_file(pipe, "sed 1d \"$f\" 2>&- | tail -c 1048576 >&2; rm -f \"$f\"", wait, error);
    stock_take_output(result, (size_t[2]){0}, news);
    return result != NULL;
}

/* Takes over `more`, which may be NULL. */
static bool tell(const Pipe *pipe, const char *type, json_t *more, Wait wait, GError **error)
{
    json_t *body = more ?: json_object();
    json_object_set_new(body, "stream_id", json_string(pipe->id));
    return link_send(pipe->peer->link, message_new(NULL, type, body), wait, error);
}

static bool kill_pipe(void *pointer, Wait wait, GError **error)
{
    const Pipe *pipe = pointer;
    if (pipe->side_file)
        json_decref(use_side_file(pipe, "read -r pid <\"$f\" && kill -KILL \"$pid\"", wait, NULL));
    return tell(pipe, pipe->verbs->close, NULL, wait, error);
}

static bool feed(void *pointer, Reader data, Wait wait, GError **error)
{
    const Pipe *pipe = pointer;
    if (!data.left)
        return tell(pipe, pipe->verbs->close, NULL, wait, error);
    if (!tell(pipe, pipe->verbs->write,
              json_pack("{s:o}", "data", json_from_data(data.data, data.left)), wait, error))
        return false;
    /* The runner takes each message on a thread of its own. A round trip keeps them in order. */
    stock_do(pipe->peer, "stat", json_pack("{s:s}", "path", "."), wait, NULL);
    return true;
}

static bool resize(void *pipe, unsigned rows, unsigned cols, Wait wait, GError **error)
{
    return tell(pipe, "pty_resize", json_pack("{s:i, s:i}", "rows", (int)rows, "cols", (int)cols),
                wait, error);
}

const ProxyTasks stock_stdio = {start_stdio, poll_pipe, kill_pipe, feed, .release = release};
const ProxyTasks stock_terminal = {start_terminal, poll_pipe, kill_pipe, feed, resize, release};

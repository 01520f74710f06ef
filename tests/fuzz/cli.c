/* What `hutch` reads: its arguments, hutchd's answers, and an MCP client's lines. */
#include "cli/commands.h"
#include "cli/http.h"
#include "cli/mcp-message.h"
#include "cli/relay.h"
#include "cli/request.h"
#include "cli/websocket.h"
#include "cli/work.h"
#include "fuzz.h"

int __wrap_daemon_connect(bool start, GError **error);

static Reader daemon_says;

int __wrap_daemon_connect(G_GNUC_UNUSED bool start, G_GNUC_UNUSED GError **error)
{
    return socket_saying(daemon_says);
}

/* Each line is a word. No command is carried out. */
static bool arguments(const Input *input, GError **error)
{
    g_auto(GStrv) words = g_strsplit(input->text, "\n", -1);
    g_auto(Invocation) invocation = {0};
    const Command *command = *words ? command_find(*words, error) : NULL;
    if (!command || !command_parse(command, words + 1, &invocation, error))
        return false;
    g_assert_true(invocation.values[OPTION_HELP] || (invocation.operand_count >= command->least &&
                                                     invocation.operand_count <= command->most));
    return is_sound(request_sandbox(&invocation, error));
}

static bool answer(const Input *input, G_GNUC_UNUSED GError **error)
{
    auto_http http = HTTP_CLOSED;
    http.fd = socket_saying(input->bytes);
    if (!http_receive_head(&http))
        return false;
    size_t total = 0;
    char block[61];
    ssize_t got;
    while ((got = http_read(&http, block, sizeof block)) > 0)
        total += (size_t)got;
    g_assert_true(total < input->bytes.left && http.broken == (got < 0));
    return got == 0;
}

static int read_messages(Reader rest, size_t piece, Buffer *seen)
{
    MessageReader reader = {0};
    int found = 0;
    for (size_t at = 0; at < rest.left && found == 0; at += piece) {
        buffer_put(&reader.input, rest.data + at, MIN(piece, rest.left - at));
        for (Message message; (found = message_take(&reader, &message)) > 0;)
            frame_put(seen, message.opcode, message.data, message.size);
    }
    message_reader_clear(&reader);
    return found;
}

/* How the bytes arrive makes no difference. */
static bool messages(const Input *input, G_GNUC_UNUSED GError **error)
{
    auto_buffer at_once = {0};
    auto_buffer in_pieces = {0};
    int found = read_messages(input->bytes, input->bytes.left, &at_once);
    g_assert_cmpint(found, ==, read_messages(input->bytes, 3, &in_pieces));
    g_assert_cmpmem(at_once.data, at_once.length, in_pieces.data, in_pieces.length);
    return found == 0 && at_once.length;
}

/* In valid JSON it finds the id that a real parser finds. */
static bool mcp_line(const Input *input, G_GNUC_UNUSED GError **error)
{
    Span line = {(const char *)input->bytes.data, input->bytes.left};
    json_auto_t *id = span_parse(span_member(line, "id"));
    g_assert_true(is_sound(message_refusing(id, NULL)));
    json_auto_t *whole = json_loadb(line.start, line.size, JSON_REJECT_DUPLICATES, NULL);
    json_t *expected = json_object_get(whole, "id");
    if (json_is_object(whole) && !strstr(input->text, "\\u"))
        g_assert_true(id == expected || json_equal(id, expected));
    return id;
}

static bool progress(const Input *input, GError **error)
{
    daemon_says = input->bytes;
    return is_sound(work_follow("POST /work", NULL, error));
}

static bool stream(const Input *input, GError **error)
{
    daemon_says = input->bytes;
    RelayResult result;
    return relay_run(&(RelayPlan){"GET /stream"}, &result, error);
}

const Target cli_targets[] = {
    {"cli-arguments", arguments},
    {"cli-http", answer},
    {"cli-websocket", messages},
    {"cli-mcp", mcp_line},
    {"cli-progress", progress},
    {"cli-stream", stream},
    {0},
};

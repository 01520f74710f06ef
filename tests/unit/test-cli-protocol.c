/* The client's HTTP and WebSocket code, against bytes that the test plays. */
#include <errno.h>
#include <glib.h>
#include <sys/socket.h>

#include "cli/http.h"
#include "cli/websocket.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "transfer-encoding: Chunked\r\n\r\n"

/* A client whose server has said `answer`. The server's end is left in `server`. */
static Http answered(const char *answer, int *server)
{
    int pair[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair));
    g_assert_true(fd_write(pair[1], answer, strlen(answer), WAIT_FOREVER));
    *server = pair[1];
    Http http = HTTP_CLOSED;
    http.fd = pair[0];
    return http;
}

/* 0, or the errno that ended the answer. */
static int read_answer(Http *http, GString *body)
{
    if (!http_receive_head(http))
        return errno;
    char block[3];
    ssize_t got;
    while ((got = http_read(http, block, sizeof block)) > 0)
        g_string_append_len(body, block, got);
    return got < 0 ? errno : 0;
}

static void test_bodies(void)
{
    static const struct {
        const char *answer;
        const char *body;
        int number;
    } cases[] = {
        {OK "Content-Length: 5\r\n\r\nhello, and more", "hello"},
        {OK "\r\nuntil the hang-up", "until the hang-up"},
        {"HTTP/1.1 204 No Content\r\n\r\nnot a body", ""},
        {CHUNKED "2\r\nab\r\nA;x=y\r\n0123\r\n6789\r\n0\r\n\r\n", "ab0123\r\n6789"},
        {OK "Content-Length: 5\r\n\r\nhel", "hel", ECONNRESET},
        {CHUNKED "2\r\nab\r\n", "ab", ECONNRESET},
        {CHUNKED "5\r\nab", "ab", ECONNRESET},
        {CHUNKED "2\r\nabc\r\n0\r\n\r\n", "ab", EPROTO},
        {CHUNKED "-2\r\nab\r\n", "", EPROTO},
        {CHUNKED "fffffffffffffffff\r\nab", "", EPROTO},
        {OK "Content-Le", "", ECONNRESET},
        {"SSH-2.0-OpenSSH\r\n", "", EPROTO},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int server = -1;
        auto_http http = answered(cases[i].answer, &server);
        fd_close(&server);
        g_autoptr(GString) body = g_string_new(NULL);
        g_assert_cmpint(read_answer(&http, body), ==, cases[i].number);
        g_assert_cmpstr(body->str, ==, cases[i].body);
        g_assert_cmpint(http.broken, ==, cases[i].number != 0);
    }
}

static void test_early_answer_ends_an_upload(void)
{
    auto_fd server = -1;
    auto_http http = answered("HTTP/1.1 507 Full\r\nContent-Length: 2\r\n\r\nno", &server);
    size_t size = 16 << 20;
    g_autofree char *data = g_malloc0(size);
    Sink sink = http_chunk_sink(&http);
    g_assert_false(sink.write(sink.context, data, size));
    g_assert_cmpint(errno, ==, EPIPE);
    g_autoptr(GString) body = g_string_new(NULL);
    g_assert_cmpint(read_answer(&http, body), ==, 0);
    g_assert_cmpuint(http.status, ==, 507);
    g_assert_cmpstr(body->str, ==, "no");
}

/* Feeds a reader one byte at a time, and describes each message as "OPCODE:TEXT ". */
static char *messages_in(const char *bytes, size_t size)
{
    MessageReader reader = {0};
    GString *seen = g_string_new(NULL);
    int found = 0;
    for (size_t i = 0; i < size && found == 0; i++) {
        buffer_put(&reader.input, bytes + i, 1);
        for (Message message; (found = message_take(&reader, &message)) > 0;)
            g_string_append_printf(seen, "%d:%.*s ", message.opcode, (int)message.size,
                                   (const char *)message.data);
    }
    message_reader_clear(&reader);
    return g_string_free(g_string_append(seen, found < 0 ? "broken" : ""), false);
}

static void test_messages(void)
{
#define BYTES(text) text, sizeof(text) - 1
    static const struct {
        const char *bytes;
        size_t size;
        const char *seen;
    } cases[] = {
        {BYTES("\x81\x02hi\x82\x00"), "1:hi 2: "},
        {BYTES("\x82\x7e\x00\x02hi\x82\x7f\0\0\0\0\0\0\0\x01x"), "2:hi 2:x "},
        {BYTES("\x01\x01h\x89\x01p\x00\x01i\x80\x01!\x02\x01x\x80\x01y"), "9:p 1:hi! 2:xy "},
        {BYTES("\x80\x01x"), "broken"},
        {BYTES("\x01\x01h\x81\x01i"), "broken"},
        {BYTES("\x81\x81mask!"), "broken"},
        {BYTES("\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff"), "broken"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autofree char *seen = messages_in(cases[i].bytes, cases[i].size);
        g_assert_cmpstr(seen, ==, cases[i].seen);
    }
}

static void test_a_mask_is_put_on_and_taken_off(void)
{
    static const char text[] = "longer than two words";
    static const char mask[] = {1, 2, 4, 8};
    MessageReader reader = {.from_client = true};
    uint32_t word;
    memcpy(&word, mask, sizeof word);
    message_put(&reader.input, OPCODE_TEXT, text, sizeof text);
    message_mask(&reader.input, sizeof text, word);
    for (size_t i = 0; i < sizeof text; i++)
        g_assert_cmpint(reader.input.data[6 + i], ==, text[i] ^ mask[i % 4]);
    Message message;
    g_assert_cmpint(message_take(&reader, &message), ==, 1);
    g_assert_cmpmem(message.data, message.size, text, sizeof text);
    message_reader_clear(&reader);
}

static void test_lengths_take_the_shortest_form(void)
{
    static const struct {
        size_t payload;
        const char *header;
        size_t size;
    } cases[] = {
        {125, BYTES("\x82\xfd\0\0\0\0")},
        {126, BYTES("\x82\xfe\x00\x7e\0\0\0\0")},
        {65535, BYTES("\x82\xfe\xff\xff\0\0\0\0")},
        {65536, BYTES("\x82\xff\0\0\0\0\0\x01\0\0\0\0\0\0")},
    };
    g_autofree char *data = g_strnfill(65536, 'x');
    for (size_t i = 0; i < COUNT(cases); i++) {
        auto_buffer frame = {0};
        message_put(&frame, OPCODE_BINARY, data, cases[i].payload);
        size_t size = cases[i].size;
        g_assert_cmpmem(frame.data, size, cases[i].header, size);
        g_assert_cmpmem(frame.data + size, frame.length - size, data, cases[i].payload);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/http/bodies", test_bodies);
    g_test_add_func("/http/early-answer", test_early_answer_ends_an_upload);
    g_test_add_func("/websocket/messages", test_messages);
    g_test_add_func("/websocket/masks", test_a_mask_is_put_on_and_taken_off);
    g_test_add_func("/websocket/lengths", test_lengths_take_the_shortest_form);
    return g_test_run();
}

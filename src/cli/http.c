#include "cli/http.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wire/channel.h"

enum {
    LINE_LIMIT = 16 << 10,
    READ_AHEAD = 4096,
};

void http_close(Http *http)
{
    fd_close(&http->fd);
    buffer_clear(&http->input);
    *http = HTTP_CLOSED;
}

static bool break_with(Http *http, int number)
{
    http->broken = true;
    return fail_with(number);
}

/* The events that came, or 0 after a failure. */
static short await(Http *http, short events)
{
    struct pollfd fds[] = {{http->fd, events, 0}, {http->interrupt, POLLIN, 0}};
    int ready = TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), poll_timeout(http->deadline)));
    if (ready <= 0 || fds[1].revents)
        return break_with(http, ready < 0 ? errno : ready == 0 ? ETIMEDOUT : ECANCELED);
    return fds[0].revents;
}

/* With no `data`, the bytes are in `pipe`. */
static bool send_all(Http *http, const void *data, int pipe, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = data ? send(http->fd, (const char *)data + done, size - done, MSG_NOSIGNAL)
                           : splice(pipe, NULL, http->fd, NULL, size - done, SPLICE_F_NONBLOCK);
        if (put >= 0) {
            done += (size_t)put;
            continue;
        }
        if (errno != EAGAIN)
            return break_with(http, errno == ECONNRESET ? EPIPE : errno);
        short events = await(http, POLLIN | POLLOUT);
        if (events != POLLOUT)
            return break_with(http, events ? EPIPE : errno);
    }
    return true;
}

bool http_send(Http *http, const void *data, size_t size)
{
    return send_all(http, data, -1, size);
}

static bool send_chunk_of(Http *http, const void *data, int pipe, size_t size)
{
    char line[24];
    int length = snprintf(line, sizeof line, "%zx\r\n", size);
    return size == 0 || (http_send(http, line, (size_t)length) &&
                         send_all(http, data, pipe, size) && http_send(http, "\r\n", 2));
}

static bool send_chunk(void *http, const void *data, size_t size)
{
    return send_chunk_of(http, data, -1, size);
}

bool http_splice_chunks(Http *http, int fd)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return true;
    auto_fd outlet = ends[0];
    auto_fd inlet = ends[1];
    pipe_widen(inlet);
    sighandler_t before = signal(SIGPIPE, SIG_IGN);
    bool sent = true;
    for (ssize_t got; sent && (got = splice(fd, NULL, inlet, NULL, CHUNK_SIZE, 0)) > 0;)
        sent = send_chunk_of(http, NULL, outlet, (size_t)got);
    signal(SIGPIPE, before);
    return sent;
}

Sink http_chunk_sink(Http *http)
{
    return (Sink){send_chunk, http};
}

bool http_end_chunks(Http *http)
{
    return http_send(http, "0\r\n\r\n", 5);
}

static ssize_t receive(Http *http, void *data, size_t size)
{
    while (await(http, POLLIN)) {
        ssize_t got = recv(http->fd, data, size, 0);
        if (got >= 0)
            return got;
        if (errno != EAGAIN)
            break;
    }
    http->broken = true;
    return -1;
}

/* The next line without its end, or NULL. */
static char *receive_line(Http *http)
{
    Buffer *input = &http->input;
    const uint8_t *end = NULL;
    while (input->length == 0 || !(end = memchr(input->data, '\n', input->length))) {
        if (input->length > LINE_LIMIT || !buffer_reserve(input, READ_AHEAD)) {
            break_with(http, EPROTO);
            return NULL;
        }
        ssize_t got = receive(http, input->data + input->length, READ_AHEAD);
        if (got <= 0) {
            break_with(http, got == 0 ? ECONNRESET : errno);
            return NULL;
        }
        input->length += (size_t)got;
    }
    char *line = g_strndup((const char *)input->data, (size_t)(end - input->data));
    buffer_consume(input, (size_t)(end - input->data) + 1);
    return g_strchomp(line);
}

static bool parse_number(Http *http, const char *text, unsigned base, uint64_t *number)
{
    char *end = NULL;
    *number = g_ascii_strtoull(text, &end, base);
    bool valid = g_ascii_isxdigit(*text) && end > text && strchr(" ;", *end);
    return (valid && *number < UINT64_MAX) || break_with(http, EPROTO);
}

static bool note_header(Http *http, char *line)
{
    char *colon = strchr(line, ':');
    if (!colon)
        return break_with(http, EPROTO);
    *colon = '\0';
    const char *value = g_strchug(colon + 1);
    if (g_ascii_strcasecmp(line, "Content-Length") == 0)
        return parse_number(http, value, 10, &http->left);
    if (g_ascii_strcasecmp(line, "Content-Type") == 0)
        http->is_json = g_str_equal(value, "application/json");
    if (g_ascii_strcasecmp(line, "Transfer-Encoding") == 0)
        http->chunked = g_ascii_strcasecmp(value, "chunked") == 0;
    return true;
}

bool http_receive_head(Http *http)
{
    g_autofree char *first = receive_line(http);
    if (!first)
        return false;
    uint64_t status = 0;
    const char *space = strchr(first, ' ');
    if (!g_str_has_prefix(first, "HTTP/1.") || !space ||
        !parse_number(http, space + 1, 10, &status))
        return break_with(http, EPROTO);
    http->status = (unsigned)status;
    http->left = UINT64_MAX;
    for (bool more = true; more;) {
        g_autofree char *line = receive_line(http);
        more = line && *line;
        if (!line || (more && !note_header(http, line)))
            return false;
    }
    if (http->chunked || status == 101 || status == 204)
        http->left = 0;
    return true;
}

static bool begin_chunk(Http *http)
{
    if (http->in_chunk) {
        g_autofree char *rest = receive_line(http);
        if (!rest || *rest)
            return break_with(http, rest ? EPROTO : errno);
    }
    g_autofree char *size = receive_line(http);
    if (!size || !parse_number(http, size, 16, &http->left))
        return false;
    http->chunked = http->in_chunk = http->left > 0;
    return true;
}

ssize_t http_read(Http *http, void *data, size_t size)
{
    if (http->left == 0 && http->chunked && !begin_chunk(http))
        return -1;
    size = MIN(size, http->left);
    if (size == 0)
        return 0;
    ssize_t got = (ssize_t)MIN(size, http->input.length);
    if (got > 0) {
        memcpy(data, http->input.data, (size_t)got);
        buffer_consume(&http->input, (size_t)got);
    } else {
        got = receive(http, data, size);
    }
    if (got < 0 || http->left == UINT64_MAX)
        return got;
    if (got == 0) {
        break_with(http, ECONNRESET);
        return -1;
    }
    http->left -= (uint64_t)got;
    return got;
}

static ssize_t read_body(void *http, void *data, size_t size)
{
    return http_read(http, data, size);
}

Source http_body_source(Http *http)
{
    return (Source){read_body, http};
}

#include "cli/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/print.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "cli/websocket.h"
#include "wire/channel.h"

enum {
    DETACH_KEY = 0x1D,        /* Ctrl-] */
    EARLY_OPENING_MAX = 8192, /* a first message up to this size travels with the handshake */
    CONTROL_PATIENCE_MS = 3000,
    STALL_PATIENCE_MS = 1000,
    BACKGROUND_RETRY_MS = 200,
    GLANCE_SIZE = 4096,
};

/* Each direction holds one message at most, and reads the next only when that one has gone. */
typedef struct {
    const RelayPlan *plan;
    Http http;
    MessageReader reader;
    HeldSignals signals;
    RawMode raw;

    Buffer outgoing;
    int bypass[2]; /* once stdin is a busy pipe, its bytes pass through this one, uncopied */
    size_t unsent; /* in `bypass`: the rest of the message that `outgoing` ends with */
    bool input_open;
    int64_t input_resumes; /* or 0 */

    Message output; /* what is left to write of it, borrowed from `reader` */
    int output_fd;
    uint64_t moved[3]; /* through stdin, stdout and stderr */
    bool splices;  /* stdout is a busy pipe, so long messages are not read if they need not be */
    size_t unread; /* of the message that is being written: it is next in the socket */
    uint8_t glance[GLANCE_SIZE];

    char *sandbox; /* these two are NULL until the command has started */
    char *process;
    json_t *size; /* the terminal's, as the command last heard it */
    bool interrupted;
    int stalled_signal; /* one that came while the output was stuck, as it has been since */
    int64_t stall_deadline;

    bool finished;
    RelayResult result;
    json_t *exit;
} Relay;

static void relay_clear(Relay *relay)
{
    http_close(&relay->http);
    raw_mode_leave(&relay->raw);
    message_reader_clear(&relay->reader);
    buffer_clear(&relay->outgoing);
    fd_close(&relay->bypass[0]);
    fd_close(&relay->bypass[1]);
    g_free(relay->sandbox);
    g_free(relay->process);
    json_decref(relay->size);
    json_decref(relay->exit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Relay, relay_clear)

static void finish(Relay *relay, int status)
{
    relay->finished = true;
    relay->result.status = status;
}

/* Signals and sizes take a connection of their own, where unread input cannot hold them up. */
static bool control(const Relay *relay, const char *action, const json_t *body, GError **error)
{
    g_autofree char *request = api_request("POST /v1/sandboxes/%s/processes/%s/%s", relay->sandbox,
                                           relay->process, action);
    auto_http http = HTTP_CLOSED;
    http.deadline = now_ms() + CONTROL_PATIENCE_MS;
    http.fd = daemon_connect(false, error);
    return http.fd >= 0 && api_open(&http, request, body, error);
}

static void follow_size(Relay *relay)
{
    json_t *size = terminal_describe();
    if (relay->process && !json_equal(size, relay->size) && control(relay, "resize", size, NULL)) {
        json_decref(relay->size);
        relay->size = json_incref(size);
    }
    json_decref(size);
}

static void pass_signal(Relay *relay, int number)
{
    if (!relay->process || relay->plan->visiting || (number == SIGINT && relay->interrupted)) {
        finish(relay, EXIT_BY_SIGNAL + number);
        return;
    }
    relay->interrupted |= number == SIGINT;
    g_autoptr(GError) error = NULL;
    json_auto_t *body = json_pack("{si}", "signal", number);
    /* A command that is not found has just ended, and its status is on the way. */
    if (!control(relay, "signal", body, &error) && error_kind(error) != ERROR_NOT_FOUND)
        finish(relay, EXIT_BY_SIGNAL + number);
    /* The command's end would never reach us from behind output that nobody reads. */
    if (relay->output.size > 0) {
        relay->stalled_signal = number;
        relay->stall_deadline = now_ms() + STALL_PATIENCE_MS;
    }
}

static void take_signal(Relay *relay)
{
    int number = signals_take(&relay->signals);
    if (number == SIGWINCH)
        follow_size(relay);
    else if (number != 0)
        pass_signal(relay, number);
}

static void send_outgoing(Relay *relay)
{
    Buffer *outgoing = &relay->outgoing;
    int fd = relay->http.fd;
    ssize_t put = outgoing->length ? send(fd, outgoing->data, outgoing->length, MSG_NOSIGNAL) : 0;
    if (put > 0)
        buffer_consume(outgoing, (size_t)put);
    if (!outgoing->length && relay->unsent &&
        (put = splice(relay->bypass[0], NULL, fd, NULL, relay->unsent, SPLICE_F_NONBLOCK)) > 0)
        relay->unsent -= (size_t)put;
    if (put < 0 && errno != EAGAIN) { /* the reason is among what is still to be read */
        outgoing->length = relay->unsent = 0;
        relay->input_open = false;
    }
}

static void count_moved(Relay *relay, int fd, size_t size)
{
    if (is_becoming_large(relay->moved[fd], size)) {
        bool is_pipe = pipe_widen(fd);
        relay->splices |= is_pipe && fd == STDOUT_FILENO;
        if (is_pipe && fd == STDIN_FILENO && pipe2(relay->bypass, O_CLOEXEC) == 0)
            pipe_widen(relay->bypass[1]);
        socket_widen(relay->http.fd);
    }
    relay->moved[fd] += size;
}

/* If it moves nothing, a read finds out why. */
static bool bypass_input(Relay *relay)
{
    ssize_t got = splice(STDIN_FILENO, NULL, relay->bypass[1], NULL, CHUNK_SIZE, SPLICE_F_NONBLOCK);
    if (got <= 0)
        return false;
    relay->unsent = (size_t)got;
    message_begin(&relay->outgoing, OPCODE_BINARY, relay->unsent, true);
    send_outgoing(relay);
    return true;
}

static void read_input(Relay *relay)
{
    static const char end[] = "{\"type\":\"eof\"}";
    uint8_t data[CHUNK_SIZE];
    ssize_t got = read_briefly(STDIN_FILENO, data, sizeof data);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (got < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0) {
        /* We are a background job, and no signal says when we come to the foreground. */
        relay->input_resumes = now_ms() + BACKGROUND_RETRY_MS;
        return;
    }
    const uint8_t *key = NULL;
    if (got > 0 && relay->plan->visiting && relay->raw.active &&
        (key = memchr(data, DETACH_KEY, (size_t)got))) {
        got = key - data;
        finish(relay, 0);
    }
    relay->input_open = got > 0;
    if (got > 0) {
        count_moved(relay, STDIN_FILENO, (size_t)got);
        message_put(&relay->outgoing, OPCODE_BINARY, data, (size_t)got);
    } else if (!key && !(relay->plan->visiting && relay->plan->terminal)) {
        message_put(&relay->outgoing, OPCODE_TEXT, end, strlen(end));
    }
    send_outgoing(relay);
}

static bool write_output(Relay *relay, GError **error)
{
    ssize_t put = write_briefly(relay->output_fd, relay->output.data, relay->output.size);
    if (put > 0) {
        relay->output.data += put;
        relay->output.size -= (size_t)put;
        relay->stalled_signal = 0;
    } else if (errno == EPIPE) {
        finish(relay, EXIT_BY_SIGNAL + SIGPIPE);
    } else if (errno != EINTR && errno != EAGAIN) {
        return fail_errno(error, "cannot write the command's output");
    }
    return true;
}

static void begin(Relay *relay, const json_t *started)
{
    relay->sandbox = cell_text(started, "sandbox");
    relay->process = relay->sandbox ? cell_text(started, "process") : NULL;
    relay->input_open = relay->plan->input;
    if (!relay->plan->terminal)
        return;
    if (relay->plan->input)
        raw_mode_enter(&relay->raw);
    if (relay->raw.active || !relay->plan->visiting)
        follow_size(relay);
}

static bool handle_event(Relay *relay, const Message *message, GError **error)
{
    json_auto_t *event = json_parse_object((const char *)message->data, message->size, error);
    if (!event)
        return fail_prefix(error, "cannot read hutchd's message: ");
    const char *type = json_get_string(event, "type") ?: "";
    if (strcmp(type, "error") == 0)
        return fail_as_told(event, error);
    if (strcmp(type, "started") == 0 && !relay->sandbox)
        begin(relay, event);
    if (strcmp(type, "end") == 0)
        finish(relay, 0);
    if (strcmp(type, "exit") == 0) {
        relay->exit = json_incref(event);
        relay->result.exited = true;
        finish(relay, (int)json_integer_value(json_object_get(event, "returncode")));
    }
    return true;
}

static bool fail_stream(int number, GError **error)
{
    errno = number;
    return fail_connection(error);
}

static bool handle_message(Relay *relay, const Message *message, GError **error)
{
    switch (message->opcode) {
    case OPCODE_TEXT:
        return handle_event(relay, message, error);
    case OPCODE_BINARY:
        if (message->size == 0)
            return true;
        relay->output_fd = message->data[0] == STDERR_FILENO ? STDERR_FILENO : STDOUT_FILENO;
        relay->output = (Message){.data = message->data + 1, .size = message->size - 1};
        count_moved(relay, relay->output_fd, relay->output.size);
        return !relay->output.size || write_output(relay, error);
    case OPCODE_PING:
        if (!relay->unsent)
            message_put(&relay->outgoing, OPCODE_PONG, message->data, message->size);
        return true;
    case OPCODE_PONG:
        return true;
    default:
        return fail_stream(message->opcode == OPCODE_CLOSE ? ECONNRESET : EPROTO, error);
    }
}

static bool handle_messages(Relay *relay, GError **error)
{
    while (!relay->finished && relay->output.size == 0 && relay->unread == 0) {
        Message message;
        int found = message_take(&relay->reader, &message);
        if (found == 0 && relay->splices)
            found = (relay->unread = message_take_start(&relay->reader, &message)) > 0;
        if (found <= 0)
            return found == 0 || fail_stream(EPROTO, error);
        if (!handle_message(relay, &message, error))
            return false;
    }
    return true;
}

static bool check_received(ssize_t got, GError **error)
{
    return got > 0 || (got < 0 && errno == EAGAIN) || fail_stream(got ? errno : ECONNRESET, error);
}

/* Where splice() fails, as on a full pipe, a little is read instead, to be written as usual. */
static bool pass_unread(Relay *relay, GError **error)
{
    ssize_t got =
        splice(relay->http.fd, NULL, relay->output_fd, NULL, relay->unread, SPLICE_F_NONBLOCK);
    if (got > 0) {
        relay->stalled_signal = 0;
    } else {
        got = recv(relay->http.fd, relay->glance, MIN(relay->unread, GLANCE_SIZE), 0);
        if (got <= 0)
            return check_received(got, error);
        relay->output = (Message){.data = relay->glance, .size = (size_t)got};
    }
    relay->unread -= (size_t)got;
    return true;
}

static bool receive(Relay *relay, GError **error)
{
    if (relay->unread)
        return pass_unread(relay, error);
    Buffer *input = &relay->reader.input;
    size_t size = relay->splices ? GLANCE_SIZE : message_reader_appetite(&relay->reader);
    uint8_t *place = buffer_reserve(input, size);
    ssize_t got = place ? recv(relay->http.fd, place, size, 0) : -1;
    if (got > 0)
        input->length += (size_t)got;
    return check_received(got, error);
}

/* Waits for whatever can move next, and moves it. */
static bool turn(Relay *relay, GError **error)
{
    bool writing = relay->output.size > 0;
    bool sending = relay->outgoing.length > 0 || relay->unsent > 0;
    bool resting = relay->input_resumes > now_ms();
    short wanted = (writing ? 0 : POLLIN) | (sending ? POLLOUT : 0);
    struct pollfd fds[] = {
        {relay->signals.fd, POLLIN, 0},
        {wanted ? relay->http.fd : -1, wanted, 0},
        {relay->input_open && !sending && !resting ? STDIN_FILENO : -1, POLLIN, 0},
        {writing ? relay->output_fd : -1, POLLOUT, 0},
    };
    int64_t deadline = relay->stalled_signal ? relay->stall_deadline
                       : resting             ? relay->input_resumes
                                             : NO_DEADLINE;
    if (poll(fds, COUNT(fds), poll_timeout(deadline)) < 0 && errno != EINTR)
        return fail_errno(error, "cannot wait for the command");
    if (fds[0].revents)
        take_signal(relay);
    if (relay->stalled_signal && now_ms() >= relay->stall_deadline)
        finish(relay, EXIT_BY_SIGNAL + relay->stalled_signal);
    if (relay->finished)
        return true;
    if (fds[1].revents && sending)
        send_outgoing(relay);
    if (fds[2].revents && (relay->bypass[1] < 0 || !bypass_input(relay)))
        read_input(relay);
    if (writing)
        return !fds[3].revents || write_output(relay, error);
    return !(fds[1].revents & ~POLLOUT) || receive(relay, error);
}

static bool open_stream(Relay *relay, GError **error)
{
    if (relay->plan->opening) {
        g_autofree char *text = json_text(relay->plan->opening);
        message_put(&relay->outgoing, OPCODE_TEXT, text, strlen(text));
    }
    bool early = relay->outgoing.length <= EARLY_OPENING_MAX;
    if (!api_send(&relay->http, relay->plan->request, WEBSOCKET_HEADERS,
                  early ? &relay->outgoing : NULL, error) ||
        !api_await_answer(&relay->http, error))
        return false;
    if (early)
        relay->outgoing.length = 0;
    relay->reader.input = relay->http.input;
    relay->http.input = (Buffer){0};
    return relay->http.status == 101 || fail_stream(EPROTO, error);
}

static void explain_exit(const json_t *exit)
{
    if (json_is_true(json_object_get(exit, "timed_out")))
        print_notice("the command timed out, and was killed with all that it started");
    else if (json_is_true(json_object_get(exit, "oom_killed")))
        print_notice("the command was killed because the sandbox ran out of memory; "
                     "--memory gives a new sandbox more");
}

bool relay_run(const RelayPlan *plan, RelayResult *result, GError **error)
{
    g_auto(Relay) relay = {.plan = plan, .http = HTTP_CLOSED, .bypass = {-1, -1}};
    if (!open_stream(&relay, error))
        return false;
    relay.size = json_incref(plan->size);
    relay.signals = signals_hold(plan->terminal);
    bool good = relay.signals.fd >= 0 || fail_errno(error, "cannot watch for signals");
    while (good && !relay.finished)
        good = handle_messages(&relay, error) && (relay.finished || turn(&relay, error));
    raw_mode_leave(&relay.raw);
    signals_release(&relay.signals);
    if (!plan->quiet)
        explain_exit(relay.exit);
    *result = relay.result;
    return good;
}

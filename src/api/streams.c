/* Commands over a WebSocket. */

#include <fcntl.h>
#include <unistd.h>

#include "api/handlers.h"
#include "http/websocket.h"
#include "prepare/options.h"
#include "sandbox/execution.h"
#include "wire/fd.h"

typedef struct {
    const Api *api;
    Principal principal;
    Sandbox *sandbox; /* NULL where the stream makes its own */
    char *process;
    bool follow;
} Stream;

static void stream_free(void *pointer)
{
    Stream *stream = pointer;
    sandbox_unref(stream->sandbox);
    g_free(stream->process);
    g_free(stream);
}

static json_t *parse(const Message *message, GError **error)
{
    size_t size = 0;
    const char *text = g_bytes_get_data(message->data, &size);
    return message->is_text ? json_parse_object(text, size, error)
                            : fail_null(error, ERROR_INVALID, "the first message must be text");
}

static bool read_first_message(WebSocket *socket, const Field *fields, void *target, GError **error)
{
    Message message;
    while (websocket_receive(socket, &message, error)) {
        if (message.data) {
            json_auto_t *object = parse(&message, error);
            return object && fields_read(fields, object, target, error);
        }
        struct pollfd more = websocket_interest(socket, true);
        poll(&more, 1, -1);
        if (!websocket_flush(socket, error))
            break;
    }
    return false;
}

static bool take_message(Execution *execution, const Message *message, GError **error)
{
    if (!message->is_text) {
        execution_feed(execution, g_bytes_get_data(message->data, NULL),
                       g_bytes_get_size(message->data));
        return true;
    }
    json_auto_t *object = parse(message, error);
    if (!object)
        return false;
    if (g_strcmp0(json_get_string(object, "type"), "eof") != 0 || json_object_size(object) > 1)
        return fail(error, ERROR_INVALID, "the only text that may follow is {\"type\": \"eof\"}");
    execution_end_input(execution);
    return true;
}

static void send_event(WebSocket *socket, const Execution *execution, const Event *event)
{
    if (event->type == EVENT_STDOUT || event->type == EVENT_STDERR) {
        websocket_send_bytes(socket, event->type == EVENT_STDOUT ? 1 : 2, event->data.data,
                             event->data.left);
    } else if (event->type != EVENT_NONE) {
        json_t *last = event->type == EVENT_EXIT ? exit_to_json(&execution_process(execution)->exit)
                                                 : json_object();
        json_object_set_new(last, "type", json_string(event->type == EVENT_EXIT ? "exit" : "end"));
        websocket_send_json(socket, last);
    }
}

/* Once there has been much output, stdout passes through a pipe, and so is not copied. */
typedef struct {
    uint64_t output_size;
    int ends[2];
} Bypass;

static void bypass_clear(Bypass *bypass)
{
    fd_close(&bypass->ends[0]);
    fd_close(&bypass->ends[1]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bypass, bypass_clear)

/* Passes the next event on, if one has come, and says which it was. */
static bool pass_event(WebSocket *socket, Execution *execution, Bypass *bypass, EventType *type,
                       GError **error)
{
    size_t size = bypass->ends[1] >= 0 ? execution_splice(execution, bypass->ends[1]) : 0;
    if (size) {
        *type = EVENT_STDOUT;
        return websocket_send_from_pipe(socket, STDOUT_FILENO, bypass->ends[0], size, error);
    }
    Event event;
    if (!execution_next(execution, &event, error))
        return false;
    *type = event.type;
    send_event(socket, execution, &event);
    if (is_becoming_large(bypass->output_size, event.data.left) &&
        pipe2(bypass->ends, O_NONBLOCK | O_CLOEXEC) == 0)
        pipe_widen(bypass->ends[1]);
    bypass->output_size += event.data.left;
    return true;
}

/* Each turn moves one piece each way. A side is read only while the other has room, and it is
 * waited for only once it has been found empty: it may hold more than poll() can see. */
static bool carry(WebSocket *socket, Execution *execution, GError **error)
{
    g_auto(Bypass) bypass = {.ends = {-1, -1}};
    for (;;) {
        Message message = {0};
        EventType event = EVENT_NONE;
        bool hungry = execution_is_hungry(execution);
        if (hungry && (!websocket_receive(socket, &message, error) ||
                       (message.data && !take_message(execution, &message, error))))
            return false;
        if (!websocket_flush(socket, error))
            return false;
        bool has_room = !websocket_is_congested(socket);
        if (has_room && !pass_event(socket, execution, &bypass, &event, error))
            return false;
        if (event >= EVENT_EXIT)
            return true;
        if (message.data || event != EVENT_NONE)
            continue;
        struct pollfd waits[] = {websocket_interest(socket, hungry),
                                 execution_interest(execution, has_room)};
        if (poll(waits, 2, -1) > 0 && !hungry && (waits[0].revents & (POLLRDHUP | POLLHUP)))
            return fail(error, ERROR_CANCELLED, "the client has gone");
    }
}

/* Takes over `execution`. If that is NULL, `failure` says why. */
static void serve(WebSocket *socket, const Sandbox *sandbox, Execution *execution, GError **failure)
{
    if (execution) {
        websocket_send_json(socket, json_pack("{s:s, s:s, s:I}", "type", "started", "sandbox",
                                              sandbox_id(sandbox), "process",
                                              (json_int_t)execution_process(execution)->id));
        carry(socket, execution, failure);
        execution_free(execution);
    }
    if (*failure)
        websocket_send_json(
            socket, json_pack("{s:s, s:o}", "type", "error", "error", json_from_error(*failure)));
}

static void exec_session(WebSocket *socket, void *subject)
{
    const Stream *stream = subject;
    g_autoptr(GError) error = NULL;
    g_auto(Command) command = {0};
    bool understood = read_first_message(socket, command_fields, &command, &error);
    serve(socket, stream->sandbox,
          understood ? execution_start(stream->sandbox, &command, websocket_wait(socket), &error)
                     : NULL,
          &error);
}

static void attach_session(WebSocket *socket, void *subject)
{
    const Stream *stream = subject;
    g_autoptr(GError) error = NULL;
    serve(socket, stream->sandbox,
          execution_attach(stream->sandbox, stream->process, stream->follow, websocket_wait(socket),
                           &error),
          &error);
}

typedef struct {
    SandboxOptions sandbox;
    Command command;
} Order;

static Throwaway *create_for(const Stream *stream, WebSocket *socket, Order *order, GError **error)
{
    static const Field fields[] = {
        FIELD(Order, sandbox, read_struct, .fields = sandbox_options_fields),
        FIELD(Order, command, read_struct, .fields = command_fields),
        {0},
    };
    if (!read_first_message(socket, fields, order, error) || !command_check(&order->command, error))
        return NULL;
    if (order->sandbox.detached || order->command.background)
        return fail_null(
            error, ERROR_INVALID,
            "this sandbox ends with the stream, so nothing can be detached or in the background");
    Principal owner = stream->principal;
    owner.pid = owner.pid ?: getpid(); /* a client over TCP has no process here to end with */
    return sandbox_from_options(stream->api->preparer, &owner, &order->sandbox, KEPT_LISTED,
                                websocket_wait(socket), error);
}

static void run_session(WebSocket *socket, void *subject)
{
    g_autoptr(GError) error = NULL;
    Order order = {.sandbox = SANDBOX_OPTIONS_DEFAULT};
    /* It is gone from the list before the client hears the end, as that is flushed after this. */
    g_autoptr(Throwaway) sandbox = create_for(subject, socket, &order, &error);
    serve(socket, sandbox,
          sandbox ? execution_start(sandbox, &order.command, websocket_wait(socket), &error) : NULL,
          &error);
    sandbox_options_clear(&order.sandbox);
    command_clear(&order.command);
}

static bool begin(Request *request, WebSocketSession *session, Stream stream, GError **error)
{
    stream.api = request_context(request);
    stream.principal = *request_principal(request);
    return respond_websocket(request, session, g_memdup2(&stream, sizeof stream), stream_free,
                             error);
}

bool get_run(Request *request, GError **error)
{
    return begin(request, run_session, (Stream){0}, error);
}

bool get_exec(Request *request, GError **error)
{
    Sandbox *sandbox = requested_sandbox(request, error);
    return sandbox && begin(request, exec_session, (Stream){.sandbox = sandbox}, error);
}

bool get_attach(Request *request, GError **error)
{
    static const Field fields[] = {FIELD(Stream, follow, read_query_bool), {0}};
    Stream stream = {.follow = true};
    if (!request_read_query(request, fields, &stream, error) ||
        !(stream.sandbox = requested_sandbox(request, error)))
        return false;
    stream.process = g_strdup(request_segment(request, 1));
    return begin(request, attach_session, stream, error);
}

/* `hutch mcp`: carries lines between stdio and hutchd's /mcp, in one loop that waits for no tool.
 */
#include <errno.h>
#include <unistd.h>

#include "cli/actions.h"
#include "cli/api.h"
#include "cli/caller.h"
#include "cli/mcp-lanes.h"
#include "cli/project.h"

enum {
    READ_SIZE = 64 << 10,
    LINE_SIZE_MAX = 256 << 20, /* hutchd refuses much less, and the client lives on */
    BACKLOG_MAX = 64 << 20,    /* of responses that the client has not read */
    LAST_ANSWERS_MS = 1000,    /* after the end of stdin */
};

typedef struct {
    const Invocation *invocation;
    Project *project; /* NULL without --project */
    char *query;
    Lanes *lanes;
    Http opening; /* see open_session() */

    Buffer input;
    size_t searched;  /* this much of the input has no line's end */
    int64_t deadline; /* NO_DEADLINE until stdin has ended */
    GString *output;
    size_t written;
} Bridge;

static void bridge_clear(Bridge *bridge)
{
    project_free(bridge->project);
    g_free(bridge->query);
    lanes_free(bridge->lanes);
    http_close(&bridge->opening);
    buffer_clear(&bridge->input);
    g_string_free(bridge->output, true);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bridge, bridge_clear)

static bool choose_sandbox(Bridge *bridge, GError **error)
{
    json_t *const *values = bridge->invocation->values;
    json_auto_t *given = caller_options(bridge->invocation, error);
    json_auto_t *sandbox = json_deep_copy(given);
    if (!sandbox)
        return false;
    if (!values[OPTION_SESSION] && !values[OPTION_SANDBOX])
        json_object_set_new(sandbox, "detached", json_false());
    if (values[OPTION_PROJECT]) {
        Project *project = project_open(json_string_value(values[OPTION_PROJECT]), sandbox, error);
        if (!project)
            return false;
        project_free(bridge->project);
        bridge->project = project;
    }
    g_free(bridge->query);
    bridge->query = caller_query(bridge->invocation, sandbox);
    return true;
}

/* The first call may have to build the template, which takes longer than most clients wait. This
 * request for the same sandbox keeps the build going when that call is cancelled. */
static void open_session(Bridge *bridge)
{
    g_autofree char *request = g_strconcat("POST /v1/sessions", bridge->query, NULL);
    api_send(&bridge->opening, request, "Content-Length: 0\r\n", NULL, NULL);
}

static bool is_ours(const Bridge *bridge, const json_t *sandbox)
{
    json_t *const *values = bridge->invocation->values;
    if (!values[OPTION_SESSION])
        return json_integer_value(json_object_get(sandbox, "owner_pid")) == getpid();
    return json_equal(json_object_get(sandbox, "session"), values[OPTION_SESSION]) &&
           json_equal(json_object_get(sandbox, "holder"), values[OPTION_AS_USER] ?: json_null()) &&
           project_is_in(bridge->project, sandbox);
}

/* The call that follows wakes it, with its files and with every mount in place. */
static bool stop_sandbox(const Bridge *bridge, GError **error)
{
    json_auto_t *answer = api_call(NULL, error, "GET /v1/sessions");
    const json_t *sandboxes = json_object_get(answer, "sandboxes");
    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        const json_t *sandbox = json_array_get(sandboxes, i);
        if (is_ours(bridge, sandbox) &&
            !api_do(NULL, error, "POST /v1/sandboxes/%s/stop", json_get_string(sandbox, "id")))
            return false;
    }
    return answer != NULL;
}

static bool prepare_for_call(Bridge *bridge, GError **error)
{
    /* A session's sandbox may have lost a mount before this process began. */
    bool is_first = bridge->opening.fd < 0;
    if (bridge->project && (is_first || !project_is_guarded(bridge->project)) &&
        !(stop_sandbox(bridge, error) && choose_sandbox(bridge, error)))
        return false;
    if (is_first)
        open_session(bridge);
    return true;
}

static void carry(Bridge *bridge, Span line)
{
    json_auto_t *method = span_parse(span_member(line, "method"));
    const char *name = json_string_value(method) ?: "";
    g_autoptr(GError) error = NULL;
    /* What stdio says with this notification, HTTP says by hanging up. */
    if (g_str_equal(name, "notifications/cancelled")) {
        json_auto_t *id = span_parse(span_member(span_member(line, "params"), "requestId"));
        lanes_cancel(bridge->lanes, id);
    } else if (g_str_equal(name, "tools/call") && !prepare_for_call(bridge, &error)) {
        lanes_refuse(bridge->lanes, line, error);
    } else {
        g_autofree char *request = g_strconcat("POST /mcp", bridge->query, NULL);
        lanes_send(bridge->lanes, request, line);
    }
}

static bool is_blank(Span line)
{
    for (size_t i = 0; i < line.size; i++)
        if (!g_ascii_isspace(line.start[i]))
            return false;
    return true;
}

static bool has_room(const Bridge *bridge)
{
    return lanes_busy(bridge->lanes) < LANES_MAX && bridge->output->len < BACKLOG_MAX;
}

static void carry_lines(Bridge *bridge)
{
    Buffer *input = &bridge->input;
    while (bridge->searched < input->length && has_room(bridge)) {
        const uint8_t *end =
            memchr(input->data + bridge->searched, '\n', input->length - bridge->searched);
        if (!end) {
            bridge->searched = input->length;
            return;
        }
        Span line = {(const char *)input->data, (size_t)(end - input->data)};
        if (!is_blank(line))
            carry(bridge, line);
        buffer_consume(input, line.size + 1);
        bridge->searched = 0;
    }
}

static bool read_input(Bridge *bridge, GError **error)
{
    Buffer *input = &bridge->input;
    if (input->length > LINE_SIZE_MAX)
        return fail(error, ERROR_TOO_LARGE, "a line on stdin is longer than 256 MiB");
    uint8_t *place = buffer_reserve(input, READ_SIZE);
    ssize_t got = place ? read(STDIN_FILENO, place, READ_SIZE) : -1;
    if (got < 0)
        return errno == EAGAIN || errno == EINTR || fail_errno(error, "cannot read stdin");
    input->length += (size_t)got;
    if (got == 0) {
        buffer_put(input, "\n", 1);
        bridge->deadline = now_ms() + LAST_ANSWERS_MS;
    }
    return true;
}

/* A pipe that polls as writable takes PIPE_BUF bytes, so a client that is slow to read keeps none
 * of its messages from being carried. */
static bool write_output(Bridge *bridge, GError **error)
{
    GString *output = bridge->output;
    ssize_t put = write(STDOUT_FILENO, output->str + bridge->written,
                        MIN(output->len - bridge->written, PIPE_BUF));
    if (put < 0)
        return errno == EAGAIN || errno == EINTR || fail_errno(error, "cannot write to stdout");
    if ((bridge->written += (size_t)put) == output->len)
        g_string_truncate(output, bridge->written = 0);
    return true;
}

static bool is_done(const Bridge *bridge)
{
    return bridge->deadline != NO_DEADLINE && !bridge->output->len &&
           (now_ms() >= bridge->deadline || !(lanes_busy(bridge->lanes) || bridge->input.length));
}

static bool take_turn(Bridge *bridge, GError **error)
{
    bool reads = bridge->deadline == NO_DEADLINE && has_room(bridge);
    bool writes = bridge->output->len;
    struct pollfd fds[2 + LANES_MAX] = {{reads ? STDIN_FILENO : -1, POLLIN, 0},
                                        {writes ? STDOUT_FILENO : -1, POLLOUT, 0}};
    size_t count = 2 + lanes_watch(bridge->lanes, fds + 2);
    if (poll(fds, count, writes ? -1 : poll_timeout(bridge->deadline)) < 0)
        return errno == EINTR || fail_errno(error, "cannot wait for messages");
    lanes_serve(bridge->lanes, fds + 2);
    if ((fds[0].revents && !read_input(bridge, error)) ||
        (fds[1].revents && !write_output(bridge, error)))
        return false;
    carry_lines(bridge);
    return true;
}

bool do_mcp(Invocation *invocation, GError **error)
{
    g_auto(Bridge) bridge = {invocation, .opening = HTTP_CLOSED, .deadline = NO_DEADLINE,
                             .output = g_string_new(NULL)};
    bridge.lanes = lanes_new(bridge.output);
    bool well = choose_sandbox(&bridge, error);
    while (well && !is_done(&bridge))
        well = take_turn(&bridge, error);
    return well;
}

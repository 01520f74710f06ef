#include "cli/mcp-lanes.h"

#include "cli/api.h"
#include "cli/print.h"

enum {
    STATUS_OK = 200,
    STATUS_ACCEPTED = 202,
};

typedef struct {
    Http http;
    bool is_busy;
    json_t *id;           /* of the request that it carries, if that has one */
    bool is_notification; /* and so must get no response */
} Lane;

struct Lanes {
    GString *output;
    Lane all[LANES_MAX];
    size_t count; /* of those that have ever been used */
};

Lanes *lanes_new(GString *output)
{
    Lanes *lanes = g_new0(Lanes, 1);
    lanes->output = output;
    return lanes;
}

static void vacate(Lane *lane)
{
    json_decref(lane->id);
    *lane = (Lane){lane->http};
}

static void hang_up(Lane *lane)
{
    http_close(&lane->http);
    vacate(lane);
}

void lanes_free(Lanes *lanes)
{
    for (size_t i = 0; lanes && i < lanes->count; i++)
        hang_up(&lanes->all[i]);
    g_free(lanes);
}

size_t lanes_busy(const Lanes *lanes)
{
    size_t busy = 0;
    for (size_t i = 0; i < lanes->count; i++)
        busy += lanes->all[i].is_busy;
    return busy;
}

static Lane *occupy(Lanes *lanes, Span message)
{
    Lane *lane = lanes->all;
    while (lane->is_busy)
        lane++;
    if (lane == lanes->all + lanes->count)
        lanes->all[lanes->count++].http = HTTP_CLOSED;
    Span id = span_member(message, "id");
    json_auto_t *value = span_parse(id);
    *lane = (Lane){lane->http, true,
                   json_is_string(value) || json_is_integer(value) ? json_incref(value) : NULL,
                   !id.size && span_member(message, "method").size};
    return lane;
}

static void pass_on_refusal(Lanes *lanes, Lane *lane, json_t *refusal)
{
    json_auto_t *response = message_refusing(lane->id, refusal);
    g_autofree char *text = json_text(response);
    if (lane->is_notification)
        print_notice("%s", json_get_string(json_object_get(response, "error"), "message"));
    else
        g_string_append_c(g_string_append(lanes->output, text), '\n');
    hang_up(lane);
}

static void pass_on_failure(Lanes *lanes, Lane *lane, const GError *error)
{
    json_auto_t *refusal = json_from_error(error);
    pass_on_refusal(lanes, lane, refusal);
}

void lanes_refuse(Lanes *lanes, Span message, const GError *error)
{
    pass_on_failure(lanes, occupy(lanes, message), error);
}

void lanes_send(Lanes *lanes, const char *request, Span message)
{
    Lane *lane = occupy(lanes, message);
    g_autoptr(GError) error = NULL;
    g_autofree char *headers = g_strdup_printf(
        "Hutch-Transport: stdio\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n",
        message.size);
    Buffer body = {.data = (uint8_t *)message.start, .length = message.size};
    if (!api_send(&lane->http, request, headers, &body, &error))
        pass_on_failure(lanes, lane, error);
}

void lanes_cancel(Lanes *lanes, const json_t *id)
{
    for (size_t i = 0; i < lanes->count; i++)
        if (json_equal(lanes->all[i].id, id))
            hang_up(&lanes->all[i]);
}

/* hutchd writes an answer only once it is whole, so this does not wait for a tool. */
static bool receive(Lanes *lanes, Lane *lane, GError **error)
{
    Http *http = &lane->http;
    if (!http_receive_head(http))
        return fail_connection(error);
    if (http->status == STATUS_ACCEPTED && !lane->is_notification)
        return fail(error, ERROR_CANCELLED, "hutchd was shut down before it had finished");
    auto_buffer body = {0};
    if (!api_read_bytes(http, &body, error))
        return false;
    Span answer = {(const char *)body.data, body.length};
    if (http->status > STATUS_ACCEPTED) {
        json_auto_t *refusal = span_parse(span_member(answer, "error"));
        pass_on_refusal(lanes, lane, refusal);
    } else if (http->status == STATUS_OK) {
        g_string_append_len(lanes->output, answer.start, (gssize)answer.size);
        g_string_append_c(lanes->output, '\n');
    }
    vacate(lane);
    return true;
}

size_t lanes_watch(const Lanes *lanes, struct pollfd *fds)
{
    for (size_t i = 0; i < lanes->count; i++)
        fds[i] = (struct pollfd){lanes->all[i].http.fd, POLLIN, 0};
    return lanes->count;
}

void lanes_serve(Lanes *lanes, const struct pollfd *fds)
{
    for (size_t i = 0; i < lanes->count; i++) {
        Lane *lane = &lanes->all[i];
        g_autoptr(GError) error = NULL;
        /* All that comes on an idle lane is its end, and the next message finds a new hutchd. */
        if (fds[i].revents && !lane->is_busy)
            hang_up(lane);
        else if (fds[i].revents && !receive(lanes, lane, &error))
            pass_on_failure(lanes, lane, error);
    }
}

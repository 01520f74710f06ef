/* The link between a runner and its server, and what a runner's language model answers. */
#include <sys/socket.h>

#include "fuzz.h"
#include "provider/remote/message.h"
#include "provider/remote/peer.h"
#include "runner/model.h"

static bool registration(const Input *input, GError **error)
{
    g_autoptr(GBytes) text = g_bytes_new(input->bytes.data, input->bytes.left);
    json_auto_t *message = message_parse(&(Message){true, text});
    json_auto_t *body = message ? message_body(message, error) : NULL;
    g_autoptr(Peer) peer = body ? peer_new(message, error) : NULL;
    g_assert_true(!peer ||
                  (peer->heartbeat >= HEARTBEAT_MIN_MS && peer->heartbeat <= HEARTBEAT_MAX_MS));
    return peer;
}

typedef struct {
    Reader rest;
    unsigned requests; /* that have reached a guest */
} Line;

static ssize_t receive(void *line, void *data, size_t size)
{
    return (ssize_t)reader_take(&((Line *)line)->rest, data, size);
}

static ssize_t drop(G_GNUC_UNUSED void *line, G_GNUC_UNUSED const void *data, size_t size)
{
    return (ssize_t)size;
}

static int connect_to_guest(G_GNUC_UNUSED void *line, const char *machine)
{
    return *machine ? socket_saying(reader_of(machine)) : -1;
}

static void pass_on(void *line, G_GNUC_UNUSED const char *machine, const Frame *request,
                    Buffer *frames)
{
    ((Line *)line)->requests++;
    frame_put(frames, request->type, request->payload.data, request->payload.left);
}

static void serve(WebSocket *socket, void *line)
{
    g_autoptr(Link) link = link_new("the server", NULL);
    LinkService service = {NULL, NULL, {connect_to_guest, pass_on, line}, HEARTBEAT_MS, -1};
    link_serve(link, socket, &service, NULL);
}

/* WebSocket frames, with messages and streams in them. */
static bool link_frames(const Input *input, G_GNUC_UNUSED GError **error)
{
    Line line = {input->bytes};
    auto_fd ended = socket_saying((Reader){0});
    websocket_run_client((Carrier){ended, receive, drop, &line}, serve, &line);
    return line.requests > 0;
}

/* One object stands for a question and for both vendors' answers. */
static bool model(const Input *input, G_GNUC_UNUSED GError **error)
{
    const Dialect *dialects[] = {&openai_dialect, &anthropic_dialect};
    bool taken = false;
    for (size_t i = 0; json_is_object(input->json) && i < COUNT(dialects); i++) {
        is_sound(dialects[i]->translate_question(input->json));
        taken |= is_sound(dialects[i]->translate_answer(input->json));
    }
    return taken;
}

const Target runner_targets[] = {{"runner-registration", registration},
                                 {"runner-link", link_frames},
                                 {"runner-model", model},
                                 {0}};

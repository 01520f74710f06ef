/* hutch-browser: a service in a sandbox, which runs Chromium and serves hutchd's calls to it, one
 * at a time. It stays connected between calls, since only then do dialogs, downloads and pop-ups
 * reach it. */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>

#include "control/browser/program/methods.h"
#include "control/browser/program/tabs.h"
#include "control/browser/protocol.h"
#include "wire/channel.h"

enum {
    CLIENT_PATIENCE_MS = 5000,
    ANSWER_PATIENCE_MS = 30000,
    DRAIN_MS = 2,
};

static void put_value(Buffer *frames, json_t *value, const GError *failure)
{
    json_auto_t *answer = failure ? json_pack("{s:o}", "error", json_from_error(failure))
                                  : json_pack("{s:O}", "result", value);
    g_autofree char *text = json_text(answer);
    if (strlen(text) <= FRAME_PAYLOAD_MAX) {
        frame_put(frames, BROWSER_ANSWER, text, strlen(text));
        return;
    }
    g_autoptr(GError) excess = NULL;
    error_set(&excess, ERROR_TOO_LARGE, "the result is over 4 MiB; ask for a part of it");
    put_value(frames, NULL, excess);
}

static void put_picture(Buffer *frames, GBytes *picture)
{
    size_t size = 0;
    const uint8_t *data = picture ? g_bytes_get_data(picture, &size) : NULL;
    for (size_t done = 0; done < size; done += CHUNK_SIZE)
        frame_put(frames, MESSAGE_DATA, data + done, MIN(size - done, CHUNK_SIZE));
    frame_put(frames, MESSAGE_END, NULL, 0);
}

/* A page can connect here too, but what HTTP starts with is no frame. */
static void serve(Browser *browser, int client)
{
    auto_channel channel = {client, wait_at_most(WAIT_FOREVER, CLIENT_PATIENCE_MS)};
    Frame frame;
    if (!channel_receive(&channel, &frame) || frame.type != BROWSER_CALL ||
        !wait_sleep((Wait){NO_DEADLINE, client}, 0))
        return;
    g_autoptr(GError) failure = NULL;
    json_auto_t *request =
        json_parse_object((const char *)frame.payload.data, frame.payload.left, &failure);
    Answer answer = {0};
    if (request)
        methods_serve(browser, request, client, &answer, &failure);
    auto_buffer frames = {0};
    put_value(&frames, answer.value, failure);
    put_picture(&frames, answer.picture);
    channel.wait = wait_at_most(WAIT_FOREVER, ANSWER_PATIENCE_MS);
    channel_send(&channel, &frames);
    json_decref(answer.value);
    g_bytes_unref(answer.picture);
}

static void drain(Browser *browser)
{
    Wait wait = wait_at_most(WAIT_FOREVER, DRAIN_MS);
    while (browser_pump(browser, wait))
        continue;
    tabs_sweep(browser);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(EXIT_FAILURE, "give the command that starts Chromium with --remote-debugging-pipe");
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        err(EXIT_FAILURE, "cannot ignore SIGPIPE");
    uint16_t port = BROWSER_PORT;
    int listener = socket_listen_on_loopback(&port);
    if (listener < 0)
        err(EXIT_FAILURE, "cannot listen on port %d", BROWSER_PORT);
    Browser *browser = browser_new(argv + 1);
    for (;;) {
        const Chromium *chromium = &browser->chromium;
        struct pollfd watched[] = {{listener, POLLIN}, {chromium->socket, POLLIN}};
        bool has_unread = chromium->input.length > chromium->searched;
        poll(watched, G_N_ELEMENTS(watched), has_unread ? 0 : -1);
        if (has_unread || watched[1].revents)
            drain(browser);
        int client = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client >= 0) {
            setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
            serve(browser, client);
        }
    }
}

/* What a plugin and xbot's runner answer about files and commands, through the proxy that stands in
 * for their guest. An input is a list of the answers. The linker puts the functions here in the
 * place of those that would ask a real one. */
#include "fuzz.h"
#include "provider/plugin/internal.h"
#include "provider/remote/message.h"
#include "provider/remote/stock.h"
#include "wire/channel.h"

typedef json_t *Asking(void *answers, const char *method, json_t *params, Wait wait,
                       GError **error);
Asking __wrap_plugin_ask, __wrap_link_call;
Wait __wrap_plugin_wait(Plugin *plugin, Wait wait);
const char *__wrap_plugin_name(const Plugin *plugin);
Peer *__wrap_runners_reach(void *peer, const char *user, const char *name, GError **error);

json_t *__wrap_plugin_ask(void *answers, G_GNUC_UNUSED const char *method, json_t *params,
                          G_GNUC_UNUSED Wait wait, GError **error)
{
    json_decref(params);
    json_t *answer = json_incref(json_array_get(answers, 0));
    json_array_remove(answers, 0);
    return answer ?: fail_null(error, ERROR_GUEST, "it has no more to say");
}

json_t *__wrap_link_call(void *answers, const char *method, json_t *params, Wait wait,
                         GError **error)
{
    json_auto_t *message = __wrap_plugin_ask(answers, method, params, wait, error);
    return message ? message_body(message, error) : NULL;
}

Wait __wrap_plugin_wait(G_GNUC_UNUSED Plugin *plugin, Wait wait)
{
    return wait;
}

const char *__wrap_plugin_name(G_GNUC_UNUSED const Plugin *plugin)
{
    return "one";
}

Peer *__wrap_runners_reach(void *peer, G_GNUC_UNUSED const char *user,
                           G_GNUC_UNUSED const char *name, G_GNUC_UNUSED GError **error)
{
    return peer_ref(peer);
}

/* Each request is served to its end, or refused with a reason. */
static bool is_served(Proxy *proxy, MessageType type, const Member *members, const void *request,
                      GError **error)
{
    auto_channel channel = {proxy_connect(proxy), WAIT_FOREVER};
    auto_buffer frames = {0};
    record_put(&frames, type, members, request);
    g_assert_true(channel_send(&channel, &frames));
    for (Frame frame; channel_receive(&channel, &frame);) {
        Failure failure;
        if (frame.type == MESSAGE_FAILED && record_get(frame.payload, failure_members, &failure))
            return fail(error, ERROR_GUEST, "%s", failure.message);
        if (frame.type == MESSAGE_END || frame.type == MESSAGE_EXITED)
            return true;
    }
    g_assert_not_reached();
}

/* Copies a folder, and runs a command. Takes over `proxy`. */
static bool use(Proxy *proxy, GError **error)
{
    bool copied = is_served(proxy, REQUEST_PACK, file_request_members,
                            &(FileRequest){.path = "/a", .as = "a"}, error);
    bool ran = is_served(proxy, REQUEST_EXEC, exec_request_members,
                         &(ExecRequest){.argv = (char *[]){"true", NULL}}, copied ? error : NULL);
    proxy_free(proxy);
    return copied && ran;
}

static bool use_plugin(json_t *answers, char **methods, GError **error)
{
    Tether tether = {&(Offer){0}, (PluginProcess *)answers, "one", methods};
    commands_offer(&tether);
    files_offer(&tether);
    return use(proxy_new(&tether.operations, &tether, "plugin one"), error);
}

static bool plugin_answers(const Input *input, GError **error)
{
    return use_plugin(input->json, (char *[]){"file.stat", "file.list", "file.read", NULL}, error);
}

/* Each part is what the script for files has printed, less its base64. */
static bool plugin_script(const Input *input, GError **error)
{
    json_auto_t *answers = json_array();
    for (Reader rest = input->bytes; rest.left;) {
        json_auto_t *printed = base64_from(next_part(&rest));
        json_array_append_new(answers,
                              json_pack("{s:i, s:o}", "returncode", 0, "stdout",
                                        base64_from(reader_of(json_string_value(printed)))));
    }
    return use_plugin(answers, NULL, error);
}

/* Its link is `answers`, which the caller must take out again. */
static Peer *peer_with(const char *shell, json_t *answers)
{
    json_auto_t *hello = json_pack("{s:s, s:{s:s, s:s}}", "type", "register", "body", "auth_token",
                                   "secret", "shell", shell);
    Peer *peer = peer_new(hello, NULL);
    peer->name = g_strdup("one");
    peer->link = (Link *)answers;
    return peer;
}

static bool runner_answers(const Input *input, GError **error)
{
    g_autoptr(Peer) peer = peer_with("cmd.exe", input->json);
    bool served = use(stock_proxy_new((Runners *)peer, NULL, peer), error);
    peer->link = NULL;
    return served;
}

/* To both of a command's streams. No `size` ends them. */
static void push(Peer *peer, const char *data, size_t size)
{
    g_autoptr(GList) streams = g_hash_table_get_keys(peer->pipes);
    for (GList *stream = streams; stream; stream = stream->next) {
        json_t *body =
            json_pack("{s:s, s:o}", "stream_id", stream->data, "data", json_from_data(data, size));
        json_auto_t *message = message_new(NULL, size ? "stdio_data" : "stdio_exit", body);
        stock_take_push(peer, message);
    }
}

/* Starts a task, on a runner that agrees to everything and then gets a real link. */
static void *start_on_fifos(Peer **peer)
{
    json_auto_t *answers = json_array();
    for (int i = 0; i < 4; i++)
        json_array_append_new(answers, json_pack("{s:s, s:{}}", "type", "ok", "body"));
    *peer = peer_with("/bin/sh", answers);
    void *backend[3] = {*peer}; /* as stock.c has it, with no user and no name */
    ProxyCommand command = {(char *[]){"true", NULL}, (char *[]){NULL}, ""};
    void *task = fifos_background.start(backend, &command, WAIT_FOREVER, NULL);
    g_assert_nonnull(task);
    (*peer)->link = link_new("one", NULL);
    return task;
}

/* What a command's FIFOs carry, with "<id>" for its task's. However that is cut into pieces, the
 * output is what stands before the mark. */
static bool runner_marks(const Input *input, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Peer) peer = NULL;
    void *task = start_on_fifos(&peer);
    g_autoptr(GList) pipes = g_hash_table_get_values(peer->pipes);
    g_autofree char *mark = g_strconcat("\377", ((Pipe *)pipes->data)->source, NULL);
    g_autoptr(GString) said = g_string_new(input->text);
    g_string_replace(said, "<id>", mark + 1, 0);

    ProxyNews news = {0};
    for (size_t at = 0, size = 0; !news.ended; at += size) {
        size = MIN(said->len - at, 1 + said->len % 7 + said->len / 16);
        push(peer, said->str + at, size);
        g_assert_true(fifos_background.poll(task, &news, WAIT_FOREVER, NULL));
    }
    fifos_background.release(task);

    const char *end = strstr(said->str, mark);
    for (Buffer *output = news.output; output < news.output + 2; output++) {
        size_t size = end ? (size_t)(end - said->str) : output->length;
        g_assert_cmpmem(output->data, output->length, said->str, size);
        g_assert_true(end || g_str_has_prefix(mark, said->str + size));
        buffer_clear(output);
    }
    return news.returncode >= 0;
}

const Target backend_targets[] = {
    {"plugin-answers", plugin_answers},
    {"plugin-script", plugin_script},
    {"runner-answers", runner_answers},
    {"runner-marks", runner_marks},
    {0},
};

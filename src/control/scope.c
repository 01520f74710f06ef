#include "control/scope.h"

#include "sandbox/files.h"
#include "sandbox/run.h"
#include "wire/fd.h"

enum {
    DATA_MAX = 32 << 20
};

/* The keys of all requests. */
typedef struct {
    Command command;
    char *path;
    GBytes *data;
    int64_t port, link, size;
    int64_t call;
} Errand;

static void errand_clear(Errand *errand)
{
    command_clear(&errand->command);
    g_free(errand->path);
    g_bytes_unref(errand->data);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Errand, errand_clear)

bool read_base64(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_string(value))
        return fail_type("base64", value, error);
    size_t size = 0;
    uint8_t *data = g_base64_decode(json_string_value(value), &size);
    *(GBytes **)member = g_bytes_new_take(data, size);
    return true;
}

static json_t *encode(const void *data, size_t size)
{
    g_autofree char *text = g_base64_encode(data, size);
    return json_string_nocheck(text);
}

static json_t *run(Scope *scope, const Errand *errand, GError **error)
{
    g_auto(Result) result = {.streams = {{DATA_MAX}, {DATA_MAX}}};
    GBytes *input = errand->data && g_bytes_get_size(errand->data) ? errand->data : NULL;
    if (!sandbox_run(scope->sandbox, &errand->command, input, &result, scope->wait, error))
        return NULL;
    const Capture *streams = result.streams;
    if (capture_is_cut(&streams[0]) || capture_is_cut(&streams[1]))
        return fail_null(error, ERROR_TOO_LARGE, "the command wrote more than %d MiB",
                         DATA_MAX >> 20);
    json_t *answer = exit_to_json(&result.exit);
    json_object_set_new(answer, "stdout", encode(streams[0].head.data, streams[0].head.length));
    json_object_set_new(answer, "stderr", encode(streams[1].head.data, streams[1].head.length));
    return answer;
}

static FileRequest file_of(const Errand *errand)
{
    return (FileRequest){.actor.user = errand->command.user, .path = errand->path};
}

static json_t *read_file(Scope *scope, const Errand *errand, GError **error)
{
    g_autoptr(GBytes) data =
        files_read(scope->sandbox, file_of(errand), DATA_MAX, scope->wait, error);
    return data ? encode(g_bytes_get_data(data, NULL), g_bytes_get_size(data)) : NULL;
}

static json_t *write_file(Scope *scope, const Errand *errand, GError **error)
{
    return files_write(scope->sandbox, file_of(errand), g_bytes_get_data(errand->data, NULL),
                       g_bytes_get_size(errand->data), scope->wait, error)
               ? json_null()
               : NULL;
}

static json_t *open_port(Scope *scope, const Errand *errand, GError **error)
{
    if (scope->link_count == SCOPE_LINKS_MAX)
        return fail_null(error, ERROR_TOO_LARGE, "a call opens at most %d connections",
                         SCOPE_LINKS_MAX);
    g_autoptr(Conversation) link =
        conversation_open(scope->sandbox, REQUEST_CONNECT, process_request_members,
                          &(ProcessRequest){.first = (uint32_t)errand->port}, scope->wait, error);
    if (!link || !conversation_expect(link, MESSAGE_OK, NULL, error))
        return NULL;
    scope->links[scope->link_count] = g_steal_pointer(&link);
    return json_integer(scope->link_count++);
}

static Channel *channel_of(const Scope *scope, const Errand *errand, GError **error)
{
    return errand->link < scope->link_count
               ? &scope->links[errand->link]->channel
               : fail_null(error, ERROR_NOT_FOUND, "this call has no such connection");
}

static json_t *read_port(Scope *scope, const Errand *errand, GError **error)
{
    Channel *channel = channel_of(scope, errand, error);
    if (!channel)
        return NULL;
    size_t room = MIN((size_t)errand->size, CHUNK_SIZE);
    g_autofree char *data = g_malloc(room);
    Reader early = channel_unread(channel);
    size_t taken = reader_take(&early, data, room);
    channel->consumed += taken;
    ssize_t got = taken ? (ssize_t)taken : fd_read(channel->fd, data, room, scope->wait);
    return got < 0 ? fail_errno_null(error, "cannot read from the port")
                   : encode(data, (size_t)got);
}

static json_t *write_port(Scope *scope, const Errand *errand, GError **error)
{
    const Channel *channel = channel_of(scope, errand, error);
    if (!channel)
        return NULL;
    return fd_write(channel->fd, g_bytes_get_data(errand->data, NULL),
                    g_bytes_get_size(errand->data), scope->wait)
               ? json_null()
               : fail_errno_null(error, "cannot write to the port");
}

#define KEYS(...) ((const Field[]){FIELD(Errand, call, read_integer), __VA_ARGS__, {0}})
#define USER FIELD_AS("user", Errand, command.user, read_string)
#define PATH FIELD(Errand, path, read_string, .required = true)
#define DATA FIELD(Errand, data, read_base64, .required = true)
#define LINK FIELD(Errand, link, read_integer, .required = true)

static const struct {
    const char *method;
    json_t *(*serve)(Scope *scope, const Errand *errand, GError **error);
    const Field *fields;
} errands[] = {
    {"run", run,
     KEYS(FIELD_AS("command", Errand, command.line.shell, read_string),
          FIELD_AS("argv", Errand, command.line.argv, read_strings),
          FIELD_AS("env", Errand, command.env, read_environment),
          FIELD_AS("cwd", Errand, command.cwd, read_string), USER, DATA)},
    {"file.read", read_file, KEYS(PATH, USER)},
    {"file.write", write_file, KEYS(PATH, USER, DATA)},
    {"port.open", open_port,
     KEYS(FIELD(Errand, port, read_integer, .required = true, .min = 1, .max = UINT16_MAX))},
    {"port.read", read_port,
     KEYS(LINK, FIELD(Errand, size, read_integer, .required = true, .min = 1))},
    {"port.write", write_port, KEYS(LINK, DATA)},
};

static json_t *answer(void *scope, const char *method, json_t *params, GError **error)
{
    g_auto(Errand) errand = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(errands); i++)
        if (g_str_equal(errands[i].method, method))
            return fields_read(errands[i].fields, params, &errand, error)
                       ? errands[i].serve(scope, &errand, error)
                       : NULL;
    return fail_null(error, ERROR_NOT_FOUND, "a control cannot ask for %.100s", method);
}

PluginListener scope_listener(Scope *scope)
{
    return (PluginListener){answer, scope};
}

void scope_clear(Scope *scope)
{
    while (scope->link_count)
        conversation_free(scope->links[--scope->link_count]);
}

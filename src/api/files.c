#include "sandbox/files.h"
#include "api/handlers.h"
#include "wire/stream.h"

/* A request about a file, with its sandbox found and its query read. */
typedef struct {
    Sandbox *sandbox;
    char *path, *user, *as, *mode;
    uint64_t offset, length;
    bool append, recursive, follow;
    FileRequest request;
    Wait wait;
} Call;

static void call_clear(Call *call)
{
    sandbox_unref(call->sandbox);
    g_free(call->path);
    g_free(call->user);
    g_free(call->as);
    g_free(call->mode);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

#define QUERY(...)                                                                                 \
    (const Field[])                                                                                \
    {                                                                                              \
        FIELD(Call, path, read_string, .required = true), FIELD(Call, user, read_string),          \
            __VA_ARGS__ __VA_OPT__(, )                                                             \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

static bool begin(Call *call, const Request *request, const Field *fields, GError **error)
{
    guint64 mode = 0;
    call->length = UINT64_MAX;
    if (!(call->sandbox = requested_sandbox(request, error)) ||
        !request_read_query(request, fields, call, error))
        return false;
    if (call->mode && !g_ascii_string_to_unsigned(call->mode, 8, 0, 07777, &mode, NULL))
        return fail(error, ERROR_INVALID, "mode: \"%s\" is not an octal mode such as 755",
                    call->mode);
    call->wait = request_wait(request);
    call->request = (FileRequest){
        .actor.user = call->user,
        .path = call->path,
        .flags = (call->append ? FILE_APPEND : 0) | (call->mode ? FILE_SET_MODE : 0) |
                 (call->recursive ? FILE_RECURSIVE : 0) | (call->follow ? FILE_FOLLOW : 0),
        .mode = (uint32_t)mode,
        .offset = call->offset,
        .length = call->length,
    };
    return true;
}

/* The response has begun, so the client learns only that it was cut short. */
static ssize_t read_from_guest(void *guest, void *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    ssize_t got = conversation_read(guest, data, size, &error);
    if (got < 0 && error_kind(error) != ERROR_CANCELLED)
        g_message("a download was cut short: %s", error->message);
    return got;
}

/* The guest's frames are not the size of a chunk, and what is left of each is not worth its own. */
static ssize_t fill_from_guest(void *guest, void *data, size_t size)
{
    return source_fill((Source){read_from_guest, guest}, data, size);
}

bool respond_from_guest(Request *request, const char *content_type, Conversation *guest)
{
    return respond_stream(request, content_type,
                          (BodySource){fill_from_guest, (GDestroyNotify)conversation_free, guest});
}

static bool download(Request *request, const Call *call, MessageType type, const char *content_type,
                     GError **error)
{
    Conversation *guest = files_open(call->sandbox, type, call->request, call->wait, error);
    return guest && respond_from_guest(request, content_type, guest);
}

static bool write_to_guest(void *guest, const void *data, size_t size, GError **error)
{
    return conversation_write(guest, data, size, error);
}

static bool finish_with_guest(void *guest, GError **error)
{
    return conversation_finish(guest, error);
}

static bool upload(Request *request, const Call *call, MessageType type, GError **error)
{
    Conversation *guest = files_open(call->sandbox, type, call->request, call->wait, error);
    return guest && request_receive(request, (BodySink){write_to_guest, finish_with_guest,
                                                        (GDestroyNotify)conversation_free, guest});
}

bool get_file(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(
               &call, request,
               QUERY(FIELD(Call, offset, read_query_count), FIELD(Call, length, read_query_count)),
               error) &&
           download(request, &call, REQUEST_READ, "application/octet-stream", error);
}

bool put_file(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(&call, request,
                 QUERY(FIELD(Call, mode, read_string), FIELD(Call, append, read_query_bool)),
                 error) &&
           upload(request, &call, REQUEST_WRITE, error);
}

bool delete_file(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(&call, request, QUERY(FIELD(Call, recursive, read_query_bool)), error) &&
           files_change(call.sandbox, REQUEST_REMOVE, call.request, call.wait, error) &&
           respond_nothing(request);
}

bool get_stat(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(&call, request, QUERY(FIELD(Call, follow, read_query_bool)), error) &&
           respond_json(request, STATUS_OK,
                        files_stat(call.sandbox, call.request, call.wait, error));
}

bool get_listing(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(&call, request, QUERY(), error) &&
           respond_list(request, STATUS_OK, "entries",
                        files_list(call.sandbox, call.request, call.wait, error));
}

bool post_mkdir(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(&call, request, QUERY(), error) &&
           files_change(call.sandbox, REQUEST_MKDIR, call.request, call.wait, error) &&
           respond_nothing(request);
}

bool get_archive(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    if (!begin(&call, request, QUERY(FIELD(Call, as, read_string)), error))
        return false;
    g_autofree char *last = g_path_get_basename(call.path);
    bool has_name = !g_str_equal(last, "/") && !g_str_equal(last, "..");
    call.request.as = call.as ? call.as : has_name ? last : ".";
    return download(request, &call, REQUEST_PACK, "application/x-tar", error);
}

bool put_archive(Request *request, GError **error)
{
    g_auto(Call) call = {0};
    return begin(&call, request, QUERY(), error) && upload(request, &call, REQUEST_UNPACK, error);
}

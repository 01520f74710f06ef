#include "provider/remote/message.h"

enum {
    COMPLAINT_MAX = 2048
};

/* The first that matches counts, in both directions. */
static const struct {
    const char *code;
    ErrorKind kind;
} codes[] = {
    {"ENOENT", ERROR_NO_SUCH_FILE},   {"ENOENT", ERROR_NOT_FOUND},
    {"EEXIST", ERROR_FILE_EXISTS},    {"EPERM", ERROR_PERMISSION},
    {"EISDIR", ERROR_IS_DIRECTORY},   {"ENOTDIR", ERROR_NOT_DIRECTORY},
    {"EINVAL", ERROR_INVALID},        {"ENOTSUP", ERROR_UNSUPPORTED},
    {"AUTH_FAILED", ERROR_FORBIDDEN}, {"FORBIDDEN", ERROR_FORBIDDEN},
    {"INVALID", ERROR_INVALID},       {"NAME_IN_USE", ERROR_CONFLICT},
};

json_t *message_new(const char *id, const char *type, json_t *body)
{
    return json_pack("{s:s*, s:s, s:o*}", "id", id, "type", type, "body", body);
}

json_t *message_from_error(const char *id, const GError *error)
{
    size_t i = 0;
    while (i < G_N_ELEMENTS(codes) && codes[i].kind != error_kind(error))
        i++;
    return message_new(id, "error",
                       json_pack("{s:s, s:o}", "code",
                                 i < G_N_ELEMENTS(codes) ? codes[i].code : "EIO", "message",
                                 json_from_text(error->message)));
}

json_t *message_parse(const Message *message)
{
    size_t size = 0;
    const char *text = g_bytes_get_data(message->data, &size);
    if (!message->is_text)
        return NULL;
    json_auto_t *object = json_parse_object(text, size, NULL);
    return json_get_string(object, "type") ? g_steal_pointer(&object) : NULL;
}

bool message_is(const json_t *message, const char *type)
{
    return g_strcmp0(json_get_string(message, "type"), type) == 0;
}

json_t *message_body(const json_t *message, GError **error)
{
    json_t *body = json_object_get(message, "body");
    if (!message_is(message, "error"))
        return json_is_object(body) ? json_incref(body) : json_object();
    size_t i = 0;
    while (i < G_N_ELEMENTS(codes) && g_strcmp0(codes[i].code, json_get_string(body, "code")) != 0)
        i++;
    return fail_null(error, i < G_N_ELEMENTS(codes) ? codes[i].kind : ERROR_GUEST, "%.*s",
                     COMPLAINT_MAX, json_get_string(body, "message") ?: "no reason was given");
}

json_t *message_await(WebSocket *socket, Wait wait, GError **error)
{
    Message message;
    while (websocket_flush(socket, error) && websocket_receive(socket, &message, error)) {
        if (message.data)
            return message_parse(&message)
                       ?: fail_null(error, ERROR_INVALID,
                                    "the handshake is not the runner protocol's");
        struct pollfd more = websocket_interest(socket, true);
        if (!wait_for(wait, more.fd, more.events))
            return fail_errno_null(error, "the handshake was not finished");
    }
    return NULL;
}

json_t *json_from_data(const void *data, size_t size)
{
    g_autofree char *text = g_base64_encode(data, size);
    return json_string_nocheck(text);
}

bool read_data(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    static const char alphabet[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/=";
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    if (!text)
        return fail_type("a string", value, error);
    /* GLib's decoder passes over what does not belong. */
    if (size % 4 != 0 || strspn(text, alphabet) != size)
        return fail(error, ERROR_INVALID, "expected padded base64");
    uint8_t *data = g_base64_decode(text, &size);
    *(GBytes **)member = g_bytes_new_take(data, size);
    return true;
}

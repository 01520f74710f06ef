#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "plugin/internal.h"
#include "wire/fd.h"

enum {
    STALL_MS = 10000,   /* how long a plugin may leave its stdin unread */
    LETTER_COST = 1024, /* of a parsed message, beyond its length */
    ERROR_LENGTH_MAX = 4096,
    JSON_RPC_FAILURE = -32000,
    JSON_RPC_NO_METHOD = -32601,
};

typedef struct {
    json_t *message;
    size_t size;
} Letter;

static void letter_free(void *letter)
{
    json_decref(((Letter *)letter)->message);
    g_free(letter);
}

bool deliver(PluginProcess *process, const char *line, size_t size)
{
    json_auto_t *message = json_parse_object(line, size, NULL);
    bool is_answer = json_object_get(message, "result") || json_object_get(message, "error");
    if (!is_answer && !json_get_string(message, "method"))
        return false;
    json_int_t id =
        json_integer_value(is_answer ? json_object_get(message, "id")
                                     : json_object_get(json_object_get(message, "params"), "call"));
    HOLD(&process->mutex);
    Inbox *inbox = g_hash_table_lookup(process->calls, &id);
    if (!inbox)
        return true;
    Letter letter = {message, size + LETTER_COST};
    inbox->has_overflowed |= inbox->size > PLUGIN_MESSAGE_MAX;
    if (!inbox->has_overflowed) {
        inbox->size += letter.size;
        json_incref(message);
        g_queue_push_tail(&inbox->letters, g_memdup2(&letter, sizeof letter));
    }
    eventfd_write(inbox->bell, 1);
    return true;
}

/* Takes over `message`. Half a line cannot be taken back, so no hang-up cancels this. */
static void send_message(PluginProcess *process, json_t *message)
{
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    g_autofree char *text = json_text(message);
    json_decref(message);
    size_t size = strlen(text);
    text[size++] = '\n';
    HOLD(&process->writing);
    if (!fd_write(process->input, text, size, wait_at_most(WAIT_FOREVER, STALL_MS)) &&
        errno == ETIMEDOUT)
        process_doom(process, "has stopped reading its stdin");
}

static json_t *next_message(PluginProcess *process, Inbox *inbox, Wait wait, GError **error)
{
    for (eventfd_t rings = 0;; eventfd_read(inbox->bell, &rings)) {
        /* Asked first, so that an answer just before the end is still found. */
        bool lives = plugin_process_check(process, NULL);
        g_mutex_lock(&process->mutex);
        g_autofree Letter *letter = g_queue_pop_head(&inbox->letters);
        bool has_overflowed = inbox->has_overflowed;
        inbox->size -= letter ? letter->size : 0;
        g_mutex_unlock(&process->mutex);
        if (letter)
            return letter->message;
        if (has_overflowed)
            return fail_null(error, ERROR_GUEST, "plugin %s sends faster than it can be heard",
                             process->name);
        if (!lives) {
            plugin_process_check(process, error);
            return NULL;
        }
        if (!wait_for(wait, inbox->bell, POLLIN))
            return fail_errno_null(error, "no answer from plugin %s", process->name);
    }
}

static void serve(PluginProcess *process, const json_t *request, PluginListener listener)
{
    g_autoptr(GError) error = NULL;
    const char *method = json_get_string(request, "method");
    json_t *id = json_object_get(request, "id");
    json_auto_t *result =
        listener.answer
            ? listener.answer(listener.context, method, json_object_get(request, "params"), &error)
            : fail_null(&error, ERROR_NOT_FOUND, "this call takes no %.100s", method);
    if (id && !error)
        send_message(process, json_pack("{s:O, s:O?}", "id", id, "result", result));
    else if (id)
        send_message(process, json_pack("{s:O, s:{s:i, s:o, s:{s:s}}}", "id", id, "error", "code",
                                        JSON_RPC_FAILURE, "message", json_from_text(error->message),
                                        "data", "code", error_kind_name(error_kind(error))));
}

static ErrorKind kind_of(const json_t *failure)
{
    ErrorKind kind =
        error_kind_from_name(json_get_string(json_object_get(failure, "data"), "code"));
    if (json_integer_value(json_object_get(failure, "code")) == JSON_RPC_NO_METHOD)
        return ERROR_UNSUPPORTED;
    /* A plugin cannot make us believe that the caller has gone, or that the fault is ours. */
    return kind == ERROR_INTERNAL || kind == ERROR_CANCELLED ? ERROR_GUEST : kind;
}

static json_t *result_of(const PluginProcess *process, const json_t *answer, GError **error)
{
    const json_t *failure = json_object_get(answer, "error");
    if (!failure || json_is_null(failure))
        return json_incref(json_object_get(answer, "result")) ?: json_null();
    return fail_null(error, kind_of(failure), "plugin %s: %.*s", process->name, ERROR_LENGTH_MAX,
                     json_get_string(failure, "message") ?: "it failed, and does not say why");
}

static json_t *await_answer(PluginProcess *process, Inbox *inbox, PluginListener listener,
                            Wait wait, GError **error)
{
    do {
        json_auto_t *message = next_message(process, inbox, wait, error);
        if (!json_get_string(message, "method"))
            return g_steal_pointer(&message);
        serve(process, message, listener);
    } while (wait_sleep(wait, 0));
    return fail_errno_null(error, "no answer from plugin %s", process->name);
}

json_t *plugin_call(PluginProcess *process, const char *method, json_t *params,
                    PluginListener listener, Wait wait, GError **error)
{
    json_auto_t *given = params ?: json_object();
    auto_fd bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (bell < 0)
        return fail_errno_null(error, "cannot call plugin %s", process->name);
    Inbox inbox = {bell};
    g_mutex_lock(&process->mutex);
    json_int_t id = ++process->last_id;
    g_hash_table_insert(process->calls, &id, &inbox);
    g_mutex_unlock(&process->mutex);

    send_message(process,
                 json_pack("{s:I, s:s, s:O}", "id", id, "method", method, "params", given));
    json_auto_t *answer = await_answer(process, &inbox, listener, wait, error);
    if (!answer)
        send_message(process,
                     json_pack("{s:s, s:{s:I}}", "method", "cancel", "params", "call", id));

    HOLD(&process->mutex);
    g_hash_table_remove(process->calls, &id);
    g_queue_clear_full(&inbox.letters, letter_free);
    return answer ? result_of(process, answer, error) : NULL;
}

#include "sandbox/forward.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "sandbox/internal.h"
#include "wire/fd.h"
#include "wire/relay.h"

enum {
    FORWARDS_MAX = 64,
    CONNECT_PATIENCE_MS = 100,
    ANSWER_PATIENCE_MS = 30000,
    SHORTAGE_MS = 100,
};

/* The sandbox's list holds one reference, and the watch on the listener another. */
typedef struct {
    Sandbox *sandbox;
    uint16_t port, host_port;
    GMutex mutex;
    int listener; /* -1 once it is closed */
    WatchId watch;
} Forward;

/* It knows nothing of the sandbox, so that it may outlast everything else. */
typedef struct {
    int client;
    Channel guest;
} Connection;

static void forward_clear(void *forward)
{
    sandbox_unref(((Forward *)forward)->sandbox);
}

static void forward_unref(void *forward)
{
    g_atomic_rc_box_release_full(forward, forward_clear);
}

static void connection_free(Connection *connection)
{
    fd_close(&connection->client);
    channel_close(&connection->guest);
    g_free(connection);
}

static void *carry(void *pointer)
{
    Connection *connection = pointer;
    Frame answer;
    if (channel_receive(&connection->guest, &answer) && answer.type == MESSAGE_OK)
        relay(connection->guest.fd, connection->client, channel_unread(&connection->guest));
    connection_free(connection);
    return NULL;
}

static void hand_to_guest(const Forward *forward, int client)
{
    auto_fd owned = client;
    g_autoptr(Conversation) guest =
        conversation_open(forward->sandbox, REQUEST_CONNECT, process_request_members,
                          &(ProcessRequest){.first = forward->port},
                          wait_at_most(WAIT_FOREVER, CONNECT_PATIENCE_MS), NULL);
    if (!guest)
        return;
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){
        fd_steal(&owned),
        {fd_steal(&guest->channel.fd), wait_at_most(WAIT_FOREVER, ANSWER_PATIENCE_MS)}};
    GThread *thread = g_thread_try_new("forward", carry, connection, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        connection_free(connection);
}

static void on_connection(void *pointer);

static bool watch(Forward *forward, GError **error)
{
    Chore chore = {on_connection, g_atomic_rc_box_acquire(forward), forward_unref};
    forward->watch =
        watcher_add(forward->sandbox->registry->watcher, forward->listener, chore, error);
    return forward->watch != 0;
}

static int accept_client(Forward *forward)
{
    HOLD(&forward->mutex);
    if (forward->listener < 0)
        return -1;
    int client = accept4(forward->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED)
        wait_sleep(WAIT_FOREVER, SHORTAGE_MS);
    g_autoptr(GError) error = NULL;
    if (!watch(forward, &error))
        g_warning("port %u is no longer forwarded: %s", forward->host_port, error->message);
    return client;
}

static void on_connection(void *pointer)
{
    int client = accept_client(pointer);
    if (client >= 0)
        hand_to_guest(pointer, client);
}

static void close_at(Sandbox *sandbox, unsigned index)
{
    g_mutex_lock(&sandbox->mutex);
    Forward *forward = g_ptr_array_remove_index(sandbox->forwards, index);
    g_mutex_unlock(&sandbox->mutex);
    g_mutex_lock(&forward->mutex);
    watcher_cancel(sandbox->registry->watcher, &forward->watch);
    fd_close(&forward->listener);
    g_mutex_unlock(&forward->mutex);
    forward_unref(forward);
}

static bool open_forward(Sandbox *sandbox, uint16_t port, uint16_t *host_port, GError **error)
{
    int listener = socket_listen_on_loopback(host_port);
    if (listener < 0)
        return fail(error,
                    errno == EADDRINUSE ? ERROR_CONFLICT
                    : errno == EACCES   ? ERROR_FORBIDDEN
                                        : ERROR_EXHAUSTED,
                    "cannot listen on 127.0.0.1:%u: %s", *host_port, g_strerror(errno));
    Forward *forward = g_atomic_rc_box_new(Forward);
    *forward = (Forward){sandbox_ref(sandbox), port, *host_port, .listener = listener};
    g_mutex_lock(&sandbox->mutex);
    g_ptr_array_add(sandbox->forwards, forward);
    g_mutex_unlock(&sandbox->mutex);
    g_mutex_lock(&forward->mutex);
    bool watched = watch(forward, error);
    g_mutex_unlock(&forward->mutex);
    if (!watched)
        close_at(sandbox, sandbox->forwards->len - 1);
    return watched;
}

bool forward_add(Sandbox *sandbox, uint16_t port, uint16_t *host_port, GError **error)
{
    HOLD(&sandbox->changing);
    if (sandbox->forwards->len == FORWARDS_MAX)
        return fail(error, ERROR_TOO_LARGE, "a sandbox has at most %d forwards", FORWARDS_MAX);
    if (!sandbox_require(sandbox, SANDBOX_STOPPED, error) ||
        !open_forward(sandbox, port, host_port, error))
        return false;
    if (record_save(sandbox, error))
        return true;
    close_at(sandbox, sandbox->forwards->len - 1);
    return false;
}

bool forward_remove(Sandbox *sandbox, uint16_t host_port, GError **error)
{
    HOLD(&sandbox->changing);
    for (unsigned i = 0; i < sandbox->forwards->len; i++) {
        if (((const Forward *)sandbox->forwards->pdata[i])->host_port == host_port) {
            close_at(sandbox, i);
            return record_save(sandbox, error);
        }
    }
    return fail(error, ERROR_NOT_FOUND, "the host's port %u is not forwarded to this sandbox",
                host_port);
}

json_t *forwards_to_json(const Sandbox *sandbox)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < sandbox->forwards->len; i++) {
        const Forward *forward = sandbox->forwards->pdata[i];
        json_array_append_new(
            list, json_pack("{s:i, s:i}", "port", forward->port, "host_port", forward->host_port));
    }
    return list;
}

void forwards_restore(Sandbox *sandbox, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *saved = json_array_get(list, i);
        uint16_t port = (uint16_t)json_integer_value(json_object_get(saved, "port"));
        uint16_t host_port = (uint16_t)json_integer_value(json_object_get(saved, "host_port"));
        g_autoptr(GError) error = NULL;
        if (!open_forward(sandbox, port, &host_port, &error))
            g_warning("sandbox %s has lost a forward: %s", sandbox->id, error->message);
    }
}

void forwards_close(Sandbox *sandbox)
{
    while (sandbox->forwards->len)
        close_at(sandbox, 0);
}

#include "provider/remote/link.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/id.h"
#include "base/lock.h"
#include "base/units.h"
#include "wire/fd.h"

enum {
    BACKLOG_MAX = 256 << 10, /* in the outbox, and again in the WebSocket */
    MESSAGES_A_TURN = 64,
    ROOM_RETRY_MS = 50,
};

typedef struct {
    int answered; /* an eventfd */
    json_t *answer;
} Call;

typedef struct {
    char *machine;
    int fd;
} Opening;

struct Link {
    char *peer;
    int bell[2]; /* the serving thread polls the first; they are hung up at the end */
    int ended;   /* atomic */

    GMutex mutex;
    GCond has_room;
    GQueue outbox; /* of text */
    size_t outbox_size;
    GQueue openings;
    unsigned stream_count;
    GHashTable *calls; /* by id */
};

Link *link_new(const char *peer, GError **error)
{
    int bell[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, bell) < 0)
        return fail_errno_null(error, "cannot serve %s", peer);
    Link *link = g_atomic_rc_box_new(Link);
    *link = (Link){
        g_strdup(peer), {bell[0], bell[1]}, .calls = g_hash_table_new(g_str_hash, g_str_equal)};
    return link;
}

Link *link_ref(Link *link)
{
    return g_atomic_rc_box_acquire(link);
}

static void opening_free(void *pointer)
{
    Opening *opening = pointer;
    fd_close(&opening->fd);
    g_free(opening->machine);
    g_free(opening);
}

static void link_clear(void *pointer)
{
    Link *link = pointer;
    link_end(link);
    fd_close(&link->bell[0]);
    fd_close(&link->bell[1]);
    g_hash_table_unref(link->calls);
    g_free(link->peer);
}

void link_unref(Link *link)
{
    if (link)
        g_atomic_rc_box_release_full(link, link_clear);
}

void link_end(Link *link)
{
    HOLD(&link->mutex);
    g_atomic_int_set(&link->ended, true);
    shutdown(link->bell[1], SHUT_RDWR);
    g_queue_clear_full(&link->outbox, g_free);
    g_queue_clear_full(&link->openings, opening_free);
    g_cond_broadcast(&link->has_room);
    GHashTableIter calls;
    g_hash_table_iter_init(&calls, link->calls);
    for (void *call; g_hash_table_iter_next(&calls, NULL, &call);)
        eventfd_write(((Call *)call)->answered, 1);
}

Wait link_wait(const Link *link)
{
    return (Wait){NO_DEADLINE, link->bell[1]};
}

bool fail_cut_off(const char *peer, GError **error)
{
    return fail(error, ERROR_GUEST,
                "%s was cut off; what it was doing may have taken effect, and is not done again",
                peer);
}

bool link_check(const Link *link, GError **error)
{
    return !g_atomic_int_get(&link->ended) || fail_cut_off(link->peer, error);
}

static void ring(const Link *link)
{
    send(link->bell[1], "", 1, MSG_NOSIGNAL);
}

static bool enqueue(Link *link, char **text, Wait wait, GError **error)
{
    HOLD(&link->mutex);
    while (link->outbox_size > BACKLOG_MAX && link_check(link, NULL)) {
        if (!wait_sleep(wait, 0))
            return fail_errno(error, "%s takes nothing more", link->peer);
        g_cond_wait_until(&link->has_room, &link->mutex,
                          g_get_monotonic_time() + ROOM_RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
    if (!link_check(link, error))
        return false;
    link->outbox_size += strlen(*text);
    g_queue_push_tail(&link->outbox, g_steal_pointer(text));
    return true;
}

bool link_send(Link *link, json_t *message, Wait wait, GError **error)
{
    g_autofree char *text = json_text(message);
    json_decref(message);
    bool queued = enqueue(link, &text, wait, error);
    ring(link);
    return queued;
}

static void list_call(Link *link, const char *id, Call *call)
{
    HOLD(&link->mutex);
    if (call)
        g_hash_table_insert(link->calls, (char *)id, call);
    else
        g_hash_table_remove(link->calls, id);
}

json_t *link_call(Link *link, const char *type, json_t *body, Wait wait, GError **error)
{
    g_autofree char *random = id_new();
    g_autofree char *id = g_strconcat("req_", random, NULL);
    json_auto_t *request = message_new(id, type, body);
    auto_fd answered = eventfd(0, EFD_CLOEXEC);
    if (answered < 0)
        return fail_errno_null(error, "cannot ask %s", link->peer);
    Call call = {answered};
    list_call(link, id, &call);
    bool woken =
        link_send(link, g_steal_pointer(&request), wait, error) &&
        (wait_for(wait, answered, POLLIN) || fail_errno(error, "no answer from %s", link->peer));
    list_call(link, id, NULL);
    json_auto_t *answer = call.answer;
    return woken && (answer || link_check(link, error)) ? message_body(answer, error) : NULL;
}

static bool add_opening(Link *link, const char *machine, int *fd)
{
    HOLD(&link->mutex);
    if (!link_check(link, NULL))
        return fail_with(ECONNRESET);
    if (link->stream_count + link->openings.length >= STREAMS_MAX)
        return fail_with(EMFILE);
    Opening opening = {g_strdup(machine), fd_steal(fd)};
    g_queue_push_tail(&link->openings, g_memdup2(&opening, sizeof opening));
    return true;
}

int link_connect(Link *link, const char *machine)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    auto_fd callers = ends[0];
    auto_fd ours = ends[1];
    if (!add_opening(link, machine, &ours))
        return -1;
    ring(link);
    return fd_steal(&callers);
}

/* What the serving thread has. */
typedef struct {
    Link *link;
    WebSocket *socket;
    const LinkService *service;
    Streams *streams;
    GArray *waits;
    int64_t next_ping;
} Pump;

static bool answer_call(Link *link, json_t *message)
{
    const char *id = json_get_string(message, "id");
    HOLD(&link->mutex);
    Call *call = id ? g_hash_table_lookup(link->calls, id) : NULL;
    if (call && !call->answer) {
        call->answer = json_incref(message);
        eventfd_write(call->answered, 1);
    }
    return call != NULL;
}

static void dispatch(const Pump *pump, const Message *arrived)
{
    json_auto_t *message = message_parse(arrived);
    if (!arrived->is_text)
        streams_receive(pump->streams, arrived->data);
    else if (message && !answer_call(pump->link, message) && pump->service->on_message)
        pump->service->on_message(pump->service->context, message);
}

/* Sets `*more` unless the socket was found empty: it may hold more than poll() can see. */
static bool take_messages(const Pump *pump, bool *more, GError **error)
{
    Message message = {0};
    for (int count = 0; count < MESSAGES_A_TURN; count++) {
        if (!websocket_receive(pump->socket, &message, error))
            return false;
        if (!message.data)
            break;
        dispatch(pump, &message);
    }
    *more = message.data != NULL;
    return true;
}

static bool has_room(const Pump *pump)
{
    return websocket_backlog(pump->socket) < BACKLOG_MAX;
}

/* Returns whether something is left in the outbox. Streams go first: one that came after the order
 * to stop its machine would start that again. */
static bool take_orders(const Pump *pump)
{
    Link *link = pump->link;
    HOLD(&link->mutex);
    for (Opening *opening; (opening = g_queue_pop_head(&link->openings)); opening_free(opening))
        streams_open(pump->streams, opening->machine, fd_steal(&opening->fd));
    link->stream_count = streams_count(pump->streams);
    while (link->outbox.length && has_room(pump)) {
        g_autofree char *text = g_queue_pop_head(&link->outbox);
        link->outbox_size -= strlen(text);
        websocket_send_text(pump->socket, text);
        g_cond_broadcast(&link->has_room);
    }
    return link->outbox.length > 0;
}

static bool beat(Pump *pump, GError **error)
{
    int64_t interval = pump->service->heartbeat;
    int64_t now = now_ms();
    if (now < pump->next_ping)
        return true;
    pump->next_ping = now + interval;
    websocket_ping(pump->socket);
    g_autofree char *patience = format_duration(HEARTBEATS_MISSED_MAX * interval);
    return now - websocket_last_heard(pump->socket) < HEARTBEATS_MISSED_MAX * interval ||
           fail(error, ERROR_TIMEOUT, "nothing was heard for %s", patience);
}

/* Returns whether the socket has news. */
static bool await_news(const Pump *pump, bool at_once)
{
    struct pollfd own[] = {websocket_interest(pump->socket, true),
                           {pump->link->bell[0], POLLIN},
                           {pump->service->cancel_fd, POLLRDHUP}};
    GArray *waits = g_array_append_vals(g_array_set_size(pump->waits, 0), own, COUNT(own));
    int64_t deadline = streams_plan(pump->streams, has_room(pump), waits);
    struct pollfd *list = &g_array_index(waits, struct pollfd, 0);
    poll(list, waits->len, at_once ? 0 : poll_timeout(MIN(deadline, pump->next_ping)));
    char rings[256];
    if (list[1].revents)
        recv(pump->link->bell[0], rings, sizeof rings, 0);
    if (list[2].revents)
        link_end(pump->link);
    streams_advance(pump->streams, list + COUNT(own));
    return (list[0].revents & ~POLLOUT) != 0;
}

void link_serve(Link *link, WebSocket *socket, const LinkService *service, GError **why)
{
    g_autoptr(Streams) streams = streams_new(socket, service->acceptor);
    g_autoptr(GArray) waits = g_array_new(false, false, sizeof(struct pollfd));
    Pump pump = {link, socket, service, streams, waits, now_ms() + service->heartbeat};
    websocket_set_limit(socket, REMOTE_MESSAGE_MAX);
    for (bool more = true;;) {
        if (!(link_check(link, NULL) || fail(why, ERROR_CANCELLED, "this end hung up")) ||
            (more && !take_messages(&pump, &more, why)) || !beat(&pump, why))
            break;
        bool is_behind = take_orders(&pump);
        if (!websocket_flush(socket, why))
            break;
        more |= await_news(&pump, more || (is_behind && has_room(&pump)));
    }
    /* Before the streams close, so that their readers can be told why. */
    link_end(link);
    websocket_abandon(socket);
}

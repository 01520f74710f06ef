#include "http/connections.h"

#include <sys/socket.h>

#include "base/lock.h"

struct Connections {
    unsigned strangers_max;
    GHashTable *sockets;
    GQueue strangers; /* the oldest first */
    GMutex mutex;
    GCond one_closed;
    bool ending;
};

Connections *connections_new(unsigned strangers_max)
{
    return g_memdup2(&(Connections){strangers_max, g_hash_table_new(NULL, NULL)},
                     sizeof(Connections));
}

void connections_free(Connections *connections)
{
    g_hash_table_unref(connections->sockets);
    g_free(connections);
}

void connections_add(Connections *connections, int socket)
{
    HOLD(&connections->mutex);
    if (connections->ending) {
        shutdown(socket, SHUT_RDWR);
        return;
    }
    g_hash_table_add(connections->sockets, GINT_TO_POINTER(socket));
    if (connections->strangers_max)
        g_queue_push_tail(&connections->strangers, GINT_TO_POINTER(socket));
    if (connections->strangers.length > connections->strangers_max)
        shutdown(GPOINTER_TO_INT(g_queue_pop_head(&connections->strangers)), SHUT_RDWR);
}

void connections_remove(Connections *connections, int socket)
{
    HOLD(&connections->mutex);
    g_queue_remove(&connections->strangers, GINT_TO_POINTER(socket));
    g_hash_table_remove(connections->sockets, GINT_TO_POINTER(socket));
    g_cond_signal(&connections->one_closed);
}

bool connections_trust(Connections *connections, int socket)
{
    HOLD(&connections->mutex);
    return g_queue_remove(&connections->strangers, GINT_TO_POINTER(socket));
}

void connections_end(Connections *connections)
{
    HOLD(&connections->mutex);
    connections->ending = true;
    GHashTableIter sockets;
    g_hash_table_iter_init(&sockets, connections->sockets);
    for (void *socket; g_hash_table_iter_next(&sockets, &socket, NULL);)
        shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
    while (g_hash_table_size(connections->sockets))
        g_cond_wait(&connections->one_closed, &connections->mutex);
}

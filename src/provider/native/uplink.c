#include "provider/native/uplink.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/lock.h"
#include "net/control.h"
#include "provider/native/host.h"
#include "wire/fd.h"

enum {
    RESTART_INTERVAL_MS = 1000
};

static const struct timeval SEND_PATIENCE = {.tv_sec = 5};

typedef struct {
    NetworkPolicy policy;
    int pidfd;
} Link;

struct Uplink {
    Launcher *launcher;
    Watcher *watcher;
    char *const *proxies;
    GMutex mutex;
    GHashTable *links;
    int control;
    WatchId watch;
    int64_t started_at;
};

static void link_free(void *link)
{
    network_policy_clear(&((Link *)link)->policy);
    g_free(link);
}

Uplink *uplink_new(Launcher *launcher, Watcher *watcher, char *const *proxies)
{
    Uplink *uplink = g_new(Uplink, 1);
    *uplink = (Uplink){launcher, watcher, proxies, .control = -1,
                       .links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, link_free)};
    return uplink;
}

static void hang_up(Uplink *uplink)
{
    watcher_cancel(uplink->watcher, &uplink->watch);
    fd_close(&uplink->control);
}

void uplink_free(Uplink *uplink)
{
    if (!uplink)
        return;
    g_mutex_lock(&uplink->mutex);
    hang_up(uplink);
    g_mutex_unlock(&uplink->mutex);
    watcher_settle(uplink->watcher, -1);
    g_hash_table_unref(uplink->links);
    g_free(uplink);
}

static bool hand_over(const Uplink *uplink, const char *id, const Link *link, int tap,
                      GError **error)
{
    auto_fd reopened = -1;
    if (tap < 0 && !launcher_order(uplink->launcher, ORDER_OPEN_TAP, link->pidfd, &reopened, error))
        return false;
    g_auto(GStrv) resolvers = host_resolvers();
    NetLink description = {id, &link->policy, uplink->proxies, resolvers};
    /* If hutch-net has just died, the next one is handed every link. */
    return net_attach(uplink->control, &description, tap < 0 ? reopened : tap) || errno == EPIPE ||
           errno == ECONNRESET || fail_errno(error, "cannot reach hutch-net");
}

static void on_hang_up(void *data);

/* hutch-net never writes, so a control socket that can be read has hung up. */
static bool ensure_running(Uplink *uplink, GError **error)
{
    if (uplink->control >= 0 && poll(&(struct pollfd){uplink->control, POLLIN}, 1, 0) == 0)
        return true;
    hang_up(uplink);
    uplink->started_at = now_ms();
    if (!launcher_order(uplink->launcher, ORDER_START_NET, -1, &uplink->control, error) ||
        !(uplink->watch =
              watcher_add(uplink->watcher, uplink->control, (Chore){on_hang_up, uplink}, error)))
        return false;
    /* A hutch-net that is stuck must not hold up the deletion of every sandbox for good. */
    setsockopt(uplink->control, SOL_SOCKET, SO_SNDTIMEO, &SEND_PATIENCE, sizeof SEND_PATIENCE);
    GHashTableIter links;
    g_hash_table_iter_init(&links, uplink->links);
    for (void *id, *link; g_hash_table_iter_next(&links, &id, &link);) {
        g_autoptr(GError) failure = NULL;
        if (!hand_over(uplink, id, link, -1, &failure))
            g_warning("a sandbox has lost its network: %s", failure->message);
    }
    return true;
}

static void on_hang_up(void *data)
{
    Uplink *uplink = data;
    g_autoptr(GError) error = NULL;
    g_mutex_lock(&uplink->mutex);
    int64_t pause = uplink->started_at + RESTART_INTERVAL_MS - now_ms();
    g_mutex_unlock(&uplink->mutex);
    g_warning("hutch-net has ended");
    wait_sleep(WAIT_FOREVER, MAX(pause, 0));
    HOLD(&uplink->mutex);
    if (g_hash_table_size(uplink->links) && !ensure_running(uplink, &error))
        g_warning("%s", error->message);
}

bool uplink_attach(Uplink *uplink, const char *id, const NetworkPolicy *policy, int pidfd, int tap,
                   GError **error)
{
    HOLD(&uplink->mutex);
    if (!ensure_running(uplink, error) ||
        !hand_over(uplink, id, &(Link){*policy, pidfd}, tap, error))
        return false;
    Link link = {network_policy_copy(policy), pidfd};
    g_hash_table_insert(uplink->links, g_strdup(id), g_memdup2(&link, sizeof link));
    return true;
}

bool uplink_detach(Uplink *uplink, const char *id)
{
    HOLD(&uplink->mutex);
    if (!g_hash_table_remove(uplink->links, id))
        return false;
    net_detach(uplink->control, id); /* if hutch-net has died, so has the link */
    return true;
}

/* hutch-net: carries the packets of every sandbox. net/control.h says how it is directed. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/confine.h"
#include "net/link.h"
#include "net/routes.h"
#include "wire/fd.h"

enum {
    /* libslirp's socket buffers then take memory only as they fill, and give it back at the end. */
    MAPPED_SIZE_MIN = 128 << 10
};

typedef struct {
    Loop *loop;
    int routes;
    GHashTable *links; /* by id */
    Watch control;
    Buffer request;
} Switch;

/* No exit handler, such as a leak check, could work under the seccomp filter. */
G_GNUC_NORETURN static void quit(const GError *error)
{
    if (error)
        fprintf(stderr, "hutch-net: %s\n", error->message);
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void on_link_lost(void *data, Link *link)
{
    Switch *all = data;
    g_hash_table_remove(all->links, link_id(link));
}

static bool attach(Switch *all, const char *id, Reader *payload, int *tap)
{
    NetworkMode mode = reader_u32(payload);
    auto_free char **hosts = reader_strv(payload);
    auto_free char **cidrs = reader_strv(payload);
    auto_free char **proxies = reader_strv(payload);
    auto_free char **resolvers = reader_strv(payload);
    if (!reader_finish(payload))
        return false;
    NetLink request = {id, &(NetworkPolicy){mode, hosts, cidrs}, proxies, resolvers};
    /* The kernel drops a descriptor that the receiver has no room for. */
    errno = EMFILE;
    Link *link = *tap < 0
                     ? NULL
                     : link_new(all->loop, &request, fd_steal(tap), all->routes, on_link_lost, all);
    if (link)
        g_hash_table_insert(all->links, (char *)link_id(link), link);
    else
        fprintf(stderr, "hutch-net: sandbox %s gets no network: %s\n", id, strerror(errno));
    return true;
}

static bool serve_request(Switch *all)
{
    Frame frame;
    auto_fd tap = -1;
    if (!packet_receive(all->control.fd, &all->request, &frame, &tap))
        return false;
    const char *id = reader_string(&frame.payload);
    g_hash_table_remove(all->links, id);
    if (frame.type == NET_ATTACH)
        return attach(all, id, &frame.payload, &tap);
    return frame.type == NET_DETACH ? reader_finish(&frame.payload) : fail_with(EPROTO);
}

static void on_control_ready(void *data)
{
    Switch *all = data;
    g_autoptr(GError) error = NULL;
    while (serve_request(all))
        continue;
    if (errno == EAGAIN)
        return;
    if (errno != ECONNRESET)
        error_set_errno(&error, "cannot read a request from hutchd");
    g_hash_table_remove_all(all->links);
    quit(error);
}

/* libslirp warns of a guest's odd segments, with which a guest could fill the log. */
static void ignore_warning(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                           G_GNUC_UNUSED const char *message, G_GNUC_UNUSED void *data)
{
}

static bool start(Switch *all, GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    g_log_set_handler("Slirp", G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL, ignore_warning, NULL);
    mallopt(M_MMAP_THRESHOLD, MAPPED_SIZE_MIN);
    if (!fd_set_nonblocking(NET_CONTROL_FD))
        return fail(error, ERROR_INVALID, "this program is started by hutchd, not by hand");
    if (!fd_close_others((int[]){NET_CONTROL_FD}, 1) || chdir("/") < 0)
        return fail_errno(error, "cannot let go of inherited files");
    if (!confine_identity(error))
        return false;
    all->links = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)link_free);
    all->control = (Watch){on_control_ready, all};
    all->routes = routes_open();
    if (all->routes < 0)
        return fail_errno(error, "cannot open a netlink socket");
    all->loop = loop_new();
    if (!all->loop || !watch_start(&all->control, all->loop, NET_CONTROL_FD, EPOLLIN))
        return fail_errno(error, "cannot watch for requests");
    return confine_calls(error);
}

int main(void)
{
    g_autoptr(GError) error = NULL;
    Switch all = {0};
    if (!start(&all, &error))
        quit(error);
    for (;;)
        loop_turn(all.loop);
}

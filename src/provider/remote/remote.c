/* The provider. On a Hutch runner each machine is a sandbox of its own there, and the runner is
 * told what state that is to be in. On xbot's runner it is a proxy here. */

#include <errno.h>
#include <sys/eventfd.h>

#include "base/id.h"
#include "provider/remote/internal.h"
#include "provider/remote/stock.h"
#include "wire/fd.h"

enum {
    START_PATIENCE_MS = 120000, /* the runner's template may have services */
    STOP_PATIENCE_MS = 10000,
};

typedef struct {
    Machine machine;
    char *runner, *user, *setup; /* it is reached only while the runner has these */

    /* Under the runners' lock. */
    const char *state;
    bool offline;
    int evicted; /* an eventfd; -1 while it is stopped */

    GMutex proxying;
    Proxy *proxy; /* made on first use */
    bool is_down;
} Remote;

static Runners *runners_of(const Remote *remote)
{
    return (Runners *)remote->machine.provider;
}

static json_t *remote_to_json(const Remote *remote)
{
    return json_pack("{s:s, s:s, s:b}", "name", remote->machine.handle, "state", remote->state,
                     "offline", remote->offline);
}

json_t *machines_to_json(const Runners *runners, const Runner *runner)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < runners->machines->len; i++) {
        const Remote *remote = runners->machines->pdata[i];
        if (g_str_equal(remote->runner, runner->name) &&
            g_strcmp0(remote->user, runner->user) == 0 &&
            g_strcmp0(remote->setup, runner->setup) == 0)
            json_array_append_new(list, remote_to_json(remote));
    }
    return list;
}

void machines_evict(const Runners *runners, const char *name)
{
    for (unsigned i = 0; i < runners->machines->len; i++) {
        const Remote *remote = runners->machines->pdata[i];
        if (g_str_equal(remote->runner, name) && remote->evicted >= 0)
            eventfd_write(remote->evicted, 1);
    }
}

static Peer *reach(const Remote *remote, GError **error)
{
    g_autoptr(Peer) peer = runners_reach(runners_of(remote), remote->user, remote->runner, error);
    if (peer && g_strcmp0(peer->setup, remote->setup) != 0)
        return fail_null(error, ERROR_CONFLICT,
                         "runner %s has another provider, workspace or shell than this sandbox was "
                         "made for; make a new sandbox",
                         remote->runner);
    return g_steal_pointer(&peer);
}

static json_t *set_state(Remote *remote, const char *state)
{
    HOLD(&runners_of(remote)->mutex);
    remote->state = state;
    return remote_to_json(remote);
}

static bool fail_stock(const Peer *peer, const char *what, GError **error)
{
    return fail(error, ERROR_UNSUPPORTED, "runner %s is xbot's, which cannot %s", peer->name, what);
}

/* For a state that only a runner which is there can bring about. */
static bool demand(Remote *remote, const char *state, Wait wait, GError **error)
{
    const char *before = remote->state;
    json_auto_t *body = set_state(remote, state);
    g_autoptr(Peer) peer = reach(remote, error);
    json_auto_t *answer = NULL;
    if (peer && peer->is_hutch &&
        !(answer = link_call(peer->link, "machine", g_steal_pointer(&body), wait, error)))
        g_prefix_error(error, "on runner %s: ", peer->name);
    if (peer && !peer->is_hutch && (remote->offline || g_str_equal(state, "paused")))
        fail_stock(peer, remote->offline ? "keep a sandbox offline" : "pause", error);
    else if (answer || (peer && !peer->is_hutch))
        return true;
    json_decref(set_state(remote, before));
    return false;
}

static Link *link_by_name(Runners *runners, const char *name)
{
    HOLD(&runners->mutex);
    const Runner *runner = runners_find(runners, name);
    return runner && runner->peer && runner->peer->is_hutch ? link_ref(runner->peer->link) : NULL;
}

/* For an end. A runner that is away learns of it when it connects. */
static void announce(Remote *remote, const char *state, int64_t patience)
{
    json_auto_t *body = set_state(remote, state);
    g_autoptr(Link) link = link_by_name(runners_of(remote), remote->runner);
    if (link)
        json_decref(link_call(link, "machine", g_steal_pointer(&body),
                              wait_at_most(WAIT_FOREVER, patience), NULL));
}

static void set_down(Remote *remote, bool is_down)
{
    g_mutex_lock(&remote->proxying);
    Proxy *proxy = g_steal_pointer(&remote->proxy);
    remote->is_down = is_down;
    g_mutex_unlock(&remote->proxying);
    proxy_free(proxy);
}

static void set_evicted(Remote *remote, int fd)
{
    HOLD(&runners_of(remote)->mutex);
    fd_close(&remote->evicted);
    remote->evicted = fd;
}

static bool boot(Remote *remote, Wait wait, GError **error)
{
    auto_fd evicted = eventfd(0, EFD_CLOEXEC);
    if (evicted < 0)
        return fail_errno(error, "cannot start the sandbox");
    if (!demand(remote, "running", wait_at_most(wait, START_PATIENCE_MS), error))
        return false;
    set_evicted(remote, fd_steal(&evicted));
    set_down(remote, false);
    return true;
}

static bool start(Machine *machine, G_GNUC_UNUSED const MachineSpec *spec, GError **error)
{
    return boot((Remote *)machine, WAIT_FOREVER, error);
}

static bool stop(Machine *machine, G_GNUC_UNUSED bool durably, G_GNUC_UNUSED GError **error)
{
    Remote *remote = (Remote *)machine;
    set_down(remote, true);
    if (remote->evicted >= 0)
        announce(remote, "stopped", STOP_PATIENCE_MS);
    set_evicted(remote, -1);
    return true;
}

static bool freeze(Machine *machine, bool frozen, Wait wait, GError **error)
{
    return demand((Remote *)machine, frozen ? "paused" : "running", wait, error);
}

static void set_offline(Remote *remote, bool offline)
{
    HOLD(&runners_of(remote)->mutex);
    remote->offline = offline;
}

static bool go_offline(Machine *machine, GError **error)
{
    Remote *remote = (Remote *)machine;
    bool before = remote->offline;
    set_offline(remote, true);
    bool done = demand(remote, remote->state, wait_at_most(WAIT_FOREVER, STOP_PATIENCE_MS), error);
    set_offline(remote, done || before);
    return done;
}

static void doom(Machine *machine)
{
    announce((Remote *)machine, "deleted", 0);
}

static void destroy(Machine *machine, bool promptly)
{
    set_down((Remote *)machine, true);
    if (promptly)
        announce((Remote *)machine, "deleted", STOP_PATIENCE_MS);
}

static void unlist(Remote *remote)
{
    HOLD(&runners_of(remote)->mutex);
    g_ptr_array_remove_fast(runners_of(remote)->machines, remote);
}

static void release(Machine *machine)
{
    Remote *remote = (Remote *)machine;
    unlist(remote);
    proxy_free(remote->proxy);
    fd_close(&remote->evicted);
    g_free(remote->runner);
    g_free(remote->user);
    g_free(remote->setup);
    g_free(machine->handle);
    g_free(remote);
}

/* It is stopped: what an earlier hutchd left running ends when the runner connects. */
static Machine *adopt(Provider *provider, const char *handle, const MachineSpec *spec)
{
    Runners *runners = (Runners *)provider;
    Remote *remote = g_new(Remote, 1);
    *remote = (Remote){
        {provider, g_strdup(handle),
         .lacks = (unsigned)json_integer_value(json_object_get(spec->details, "lacks"))},
        g_strdup(json_get_string(spec->details, "runner") ?: ""),
        g_strdup(json_get_string(spec->details, "user")),
        g_strdup(json_get_string(spec->details, "setup")),
        "stopped",
        .offline = spec->resources.network.mode == NETWORK_OFFLINE,
        .evicted = -1,
        .is_down = true,
    };
    HOLD(&runners->mutex);
    g_ptr_array_add(runners->machines, remote);
    return &remote->machine;
}

static Machine *create(Provider *provider, const MachineSpec *spec, Wait wait, GError **error)
{
    g_autofree char *handle = id_new();
    Machine *machine = adopt(provider, handle, spec);
    if (boot((Remote *)machine, wait, error))
        return machine;
    doom(machine);
    release(machine);
    return NULL;
}

static int connect_to_guest(Machine *machine, G_GNUC_UNUSED Wait wait)
{
    Remote *remote = (Remote *)machine;
    g_autoptr(Peer) peer = reach(remote, NULL);
    HOLD(&remote->proxying);
    if (!peer || remote->is_down || (remote->offline && !peer->is_hutch)) {
        errno = ECONNREFUSED;
        return -1;
    }
    if (peer->is_hutch)
        return link_connect(peer->link, machine->handle);
    if (!remote->proxy)
        remote->proxy = stock_proxy_new(runners_of(remote), remote->user, peer);
    return proxy_connect(remote->proxy);
}

static bool check_reachable(Machine *machine, bool was_connected, GError **error)
{
    const Remote *remote = (Remote *)machine;
    g_autoptr(Peer) peer = reach(remote, was_connected ? NULL : error);
    g_autofree char *title = g_strconcat("runner ", remote->runner, NULL);
    return peer || (was_connected && fail_cut_off(title, error));
}

static int exit_fd(Machine *machine)
{
    return ((Remote *)machine)->evicted;
}

static bool check_wish(Provider *provider, const Wish *wish, GError **error)
{
    const NetworkPolicy *network = &wish->resources->network;
    bool is_plain = network->mode == NETWORK_UNSET || network->mode == NETWORK_INTERNET ||
                    network->mode == NETWORK_OFFLINE;
    if (wish->image)
        return provider_lacks(provider, "choice of image: that is made by `hutch runner`", error);
    if (wish->mounts && wish->mounts->len)
        return provider_lacks(provider, "mounts", error);
    return (is_plain && !network->allow_cidrs) ||
           provider_lacks(provider, "allow-lists: those are set by `hutch runner`", error);
}

/* xbot's runner has terminals, but ignores what is typed into them. */
static int features_lacking(const Peer *peer)
{
    if (!peer->is_hutch)
        return PROXY_LACKS | FEATURE_TERMINALS | FEATURE_ISOLATION;
    return g_strcmp0(peer->provider, "local") == 0 ? FEATURE_PAUSE | FEATURE_ISOLATION : 0;
}

static bool plan(Provider *provider, const Wish *wish, Plan *answer, Wait wait, GError **error)
{
    Runners *runners = (Runners *)provider;
    g_autofree char *name =
        wish->runner ? g_strdup(wish->runner) : runners_first_connected(runners, wish->holder);
    if (!name)
        return fail(error, ERROR_GUEST, "no runner of %s is connected; `hutch runners` lists them",
                    wish->holder ?: "the operator");
    g_autoptr(Peer) peer = runners_reach(runners, wish->holder, name, error);
    if (!peer || !check_wish(provider, wish, error))
        return false;
    *answer = (Plan){
        .user = g_strdup(peer->user),
        .workdir = g_strdup(peer->workspace),
        .shell = g_strdup(peer->shell),
        .details = json_pack("{s:s, s:s, s:s*, s:i}", "runner", name, "setup", peer->setup, "user",
                             wish->holder, "lacks", features_lacking(peer)),
    };
    return peer->is_hutch || !wish->workdir ||
           stock_make_folder(peer, wish->workdir, -1, wait, error);
}

/* A runner takes an empty PATH to mean its own. */
static char *const *environment(G_GNUC_UNUSED Provider *provider, G_GNUC_UNUSED NetworkMode network)
{
    static char *const variables[] = {UNSET_PATH, NULL};
    return variables;
}

static void close_provider(Provider *provider)
{
    Runners *runners = (Runners *)provider;
    runners_stop_listening(runners);
    g_ptr_array_unref(runners->all);
    g_ptr_array_unref(runners->machines);
    g_free(runners);
}

Runners *runners_open(Settings *settings, Database *database, GError **error)
{
    Runners *runners = g_new(Runners, 1);
    *runners = (Runners){
        {
            .name = "remote",
            .has_users = true,
            .plan = plan,
            .environment = environment,
            .create = create,
            .adopt = adopt,
            .close = close_provider,
            .start = start,
            .freeze = freeze,
            .go_offline = go_offline,
            .kill = doom,
            .stop = stop,
            .destroy = destroy,
            .release = release,
            .connect = connect_to_guest,
            .check_reachable = check_reachable,
            .exit_fd = exit_fd,
        },
        settings,
        database,
        .machines = g_ptr_array_new(),
    };
    if (runners_load(runners, error))
        return runners;
    close_provider(&runners->provider);
    return NULL;
}

Provider *runners_provider(Runners *runners)
{
    return &runners->provider;
}

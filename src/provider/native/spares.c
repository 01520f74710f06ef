#include "provider/native/spares.h"

#include <poll.h>

#include "base/lock.h"
#include "provider/native/machine.h"
#include "store/gc.h"

enum {
    KINDS_MAX = 8,
    IDLE_MS = 5000,
    HEAD_START_MS = 3,
    REFILLS_MAX = 2, /* for one that is taken, so that the stock grows */
};

/* The spares for one spec. Chores hold references. */
typedef struct {
    Spares *spares;
    MachineSpec spec;
    GQueue ready;
    unsigned booting;
    int64_t asked_at;
    WatchId alarm;
    bool retired;
} Kind;

struct Spares {
    Native *native;
    Watcher *watcher;
    unsigned count;
    GMutex mutex;
    GPtrArray *kinds;
};

static void kind_clear(void *pointer)
{
    Kind *kind = pointer;
    g_queue_clear_full(&kind->ready, (GDestroyNotify)machine_discard);
    gc_release(kind->spares->native->store, kind->spec.layer);
}

static void kind_unref(void *kind)
{
    g_atomic_rc_box_release_full(kind, kind_clear);
}

static Chore chore_for(Kind *kind, void (*run)(void *))
{
    return (Chore){run, g_atomic_rc_box_acquire(kind), kind_unref};
}

static void expire(void *data);

static void set_alarm(Kind *kind)
{
    kind->alarm = watcher_add_alarm(kind->spares->watcher, kind->asked_at + IDLE_MS,
                                    chore_for(kind, expire), NULL);
}

/* The chore's own reference is the last, so the machines go outside the lock. */
static void expire(void *data)
{
    Kind *kind = data;
    HOLD(&kind->spares->mutex);
    if (kind->retired)
        return;
    kind->retired = wall_clock_ms() >= kind->asked_at + IDLE_MS;
    if (kind->retired)
        g_ptr_array_remove(kind->spares->kinds, kind);
    else
        set_alarm(kind);
}

static void boot_one(void *data)
{
    Kind *kind = data;
    Spares *spares = kind->spares;
    Machine *machine = machine_create(spares->native, &kind->spec, NULL);
    HOLD(&spares->mutex);
    kind->booting--;
    if (machine)
        g_queue_push_tail(&kind->ready, machine);
}

/* A boot takes locks and a core that the first command of the spare just taken would wait for. */
static void boot_one_shortly(void *data)
{
    wait_sleep(WAIT_FOREVER, HEAD_START_MS);
    boot_one(data);
}

static bool same_spec(const MachineSpec *a, const MachineSpec *b)
{
    const Resources *x = &a->resources;
    const Resources *y = &b->resources;
    return a->layer == b->layer && a->host_programs == b->host_programs &&
           a->best_effort == b->best_effort && x->cpu == y->cpu && x->memory == y->memory &&
           x->pids == y->pids && x->disk == y->disk && x->network.mode == y->network.mode;
}

/* NULL the first time that it is asked for. */
static Kind *find_kind(Spares *spares, const MachineSpec *spec)
{
    for (unsigned i = 0; i < spares->kinds->len; i++)
        if (same_spec(&((Kind *)spares->kinds->pdata[i])->spec, spec))
            return spares->kinds->pdata[i];
    if (spares->kinds->len == KINDS_MAX)
        return NULL;
    Kind *kind = g_atomic_rc_box_new0(Kind);
    *kind = (Kind){spares, *spec, .asked_at = wall_clock_ms()};
    kind->spec.layer = layer_ref(spec->layer);
    kind->spec.resources.network = (NetworkPolicy){spec->resources.network.mode};
    kind->spec.mounts = NULL;
    g_ptr_array_add(spares->kinds, kind);
    set_alarm(kind);
    return NULL;
}

/* What opens something on the host takes effect when it is asked for, and not before. */
static bool is_plain(const MachineSpec *spec)
{
    const NetworkPolicy *network = &spec->resources.network;
    return !(spec->mounts && spec->mounts->len) && spec->resources.gpu.need != GPU_WANTED &&
           network->mode != NETWORK_ALLOWLIST && !(network->allow_cidrs && *network->allow_cidrs) &&
           !spec->policy.containers && !(spec->lasts && spec->resources.disk);
}

static unsigned order_refills(Kind *kind, unsigned most, Chore *refills)
{
    unsigned count = MIN(most, kind->spares->count - kind->ready.length - kind->booting);
    for (unsigned i = 0; i < count; i++)
        refills[i] = chore_for(kind, kind->ready.length ? boot_one_shortly : boot_one);
    kind->booting += count;
    kind->asked_at = wall_clock_ms();
    return count;
}

Machine *spares_take(Spares *spares, const MachineSpec *spec)
{
    if (!spares->count || !is_plain(spec))
        return NULL;
    g_mutex_lock(&spares->mutex);
    Kind *kind = find_kind(spares, spec);
    Machine *machine = kind ? g_queue_pop_head(&kind->ready) : NULL;
    Chore refills[REFILLS_MAX];
    unsigned count = kind ? order_refills(kind, machine ? REFILLS_MAX : 1, refills) : 0;
    g_mutex_unlock(&spares->mutex);
    for (unsigned i = 0; i < count; i++)
        watcher_defer(spares->watcher, refills[i]);
    if (machine && poll(&(struct pollfd){machine_exit_fd(machine), POLLIN}, 1, 0) != 0)
        g_clear_pointer(&machine, machine_discard);
    return machine;
}

Spares *spares_new(Native *native, Watcher *watcher, unsigned count)
{
    Spares *spares = g_new(Spares, 1);
    *spares = (Spares){native, watcher, count, .kinds = g_ptr_array_new_with_free_func(kind_unref)};
    return spares;
}

void spares_drop(Spares *spares)
{
    g_mutex_lock(&spares->mutex);
    GPtrArray *kinds = spares->kinds;
    spares->kinds = g_ptr_array_new_with_free_func(kind_unref);
    for (unsigned i = 0; i < kinds->len; i++) {
        Kind *kind = kinds->pdata[i];
        kind->retired = true;
        watcher_cancel(spares->watcher, &kind->alarm);
    }
    g_mutex_unlock(&spares->mutex);
    g_ptr_array_unref(kinds);
}

void spares_free(Spares *spares)
{
    spares_drop(spares);
    watcher_settle(spares->watcher, -1);
    g_ptr_array_unref(spares->kinds);
    g_free(spares);
}

#include "session/seats.h"

#include "base/lock.h"

enum {
    OPENING_RETRY_MS = 10
};

typedef struct {
    char *user;
    Sandbox *sandbox; /* NULL until it has been made */
    bool is_opening;  /* one caller is making or waking it, and the others wait */
    bool has_room;    /* that caller has been counted */
    bool is_pooled;
} Seat;

struct Seats {
    Registry *registry;
    Settings *settings;
    Watcher *watcher;
    GMutex mutex; /* spans no I/O */
    GHashTable *by_key;
    WatchId alarm;
    int64_t alarm_time; /* INT64_MAX while there is none; 0 once closed */
};

static void seat_free(void *pointer)
{
    Seat *seat = pointer;
    sandbox_unref(seat->sandbox);
    g_free(seat->user);
    g_free(seat);
}

static Seat *add_seat(Seats *seats, const char *key, const char *user, Sandbox *sandbox)
{
    Seat *seat = g_new(Seat, 1);
    *seat = (Seat){g_strdup(user), sandbox};
    g_hash_table_insert(seats->by_key, g_strdup(key), seat);
    return seat;
}

static SandboxState state_of(const Seat *seat)
{
    return seat->sandbox ? sandbox_state(seat->sandbox) : SANDBOX_DELETED;
}

static gboolean is_vacant(G_GNUC_UNUSED void *key, void *seat, G_GNUC_UNUSED void *nothing)
{
    return !((Seat *)seat)->is_opening && state_of(seat) == SANDBOX_DELETED;
}

typedef struct {
    int64_t kept, running;
    Sandbox *idlest; /* borrowed; NULL if all that run are in use */
    int64_t idle_since;
} Census;

/* Of the seats that are pooled or not as `like` is, and of those only one user's. NULL means all.
 */
static Census count(Seats *seats, const Seat *like, const char *user)
{
    Census census = {.idle_since = IN_USE};
    g_hash_table_foreach_remove(seats->by_key, is_vacant, NULL);
    GHashTableIter all;
    g_hash_table_iter_init(&all, seats->by_key);
    for (void *pointer; g_hash_table_iter_next(&all, NULL, &pointer);) {
        const Seat *seat = pointer;
        if ((like && seat->is_pooled != like->is_pooled) ||
            (user && g_strcmp0(seat->user, user) != 0))
            continue;
        bool runs = state_of(seat) <= SANDBOX_PAUSED;
        int64_t idle_since = runs && !seat->is_opening ? sandbox_idle_since(seat->sandbox) : IN_USE;
        census.kept++;
        census.running += runs || seat->has_room;
        if (idle_since < census.idle_since) {
            census.idlest = seat->sandbox;
            census.idle_since = idle_since;
        }
    }
    return census;
}

/* Lets go of the lock meanwhile, so a census is out of date afterwards. */
static void stop_idlest(Seats *seats, const Census *census)
{
    Sandbox *sandbox = sandbox_ref(census->idlest);
    g_mutex_unlock(&seats->mutex);
    sandbox_stop_if_idle(sandbox, census->idle_since);
    sandbox_unref(sandbox);
    g_mutex_lock(&seats->mutex);
}

static void stop_the_idle(void *pointer);

static void set_alarm(Seats *seats, int64_t idle_since, const Config *config)
{
    int64_t time = idle_since + config->sandbox.idle_timeout;
    if (!config->sandbox.idle_timeout || time >= seats->alarm_time)
        return;
    watcher_cancel(seats->watcher, &seats->alarm);
    seats->alarm = watcher_add_alarm(seats->watcher, time, (Chore){stop_the_idle, seats}, NULL);
    seats->alarm_time = seats->alarm ? time : INT64_MAX;
}

static void stop_the_idle(void *pointer)
{
    Seats *seats = pointer;
    g_autoptr(Config) config = settings_get(seats->settings);
    int64_t timeout = config->sandbox.idle_timeout;
    HOLD(&seats->mutex);
    if (!seats->alarm_time)
        return;
    seats->alarm_time = INT64_MAX;
    Census census;
    while ((census = count(seats, NULL, NULL)).idlest && timeout &&
           census.idle_since <= wall_clock_ms() - timeout)
        stop_idlest(seats, &census);
    if (census.running)
        set_alarm(seats, MIN(census.idle_since, wall_clock_ms()), config);
}

GPtrArray *seats_list(Seats *seats, const Principal *principal)
{
    GPtrArray *list = registry_list(seats->registry, principal);
    for (unsigned i = list->len; i-- > 0;)
        if (!sandbox_seat(list->pdata[i]))
            g_ptr_array_remove_index(list, i);
    return list;
}

Seats *seats_open(Registry *registry, Settings *settings, Watcher *watcher)
{
    Seats *seats = g_new(Seats, 1);
    *seats = (Seats){registry, settings, watcher, .alarm_time = INT64_MAX,
                     .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, seat_free)};
    g_autoptr(GPtrArray) seated = seats_list(seats, &PRINCIPAL_OPERATOR);
    for (unsigned i = 0; i < seated->len; i++) {
        Sandbox *sandbox = sandbox_ref(seated->pdata[i]);
        const json_t *claim = sandbox_seat(sandbox);
        Seat *seat =
            add_seat(seats, json_get_string(claim, "key"), sandbox_holder(sandbox), sandbox);
        seat->is_pooled = json_object_get(claim, "pooled") != NULL;
    }
    stop_the_idle(seats);
    return seats;
}

void seats_close(Seats *seats)
{
    if (!seats)
        return;
    g_mutex_lock(&seats->mutex);
    watcher_cancel(seats->watcher, &seats->alarm);
    seats->alarm_time = 0;
    g_mutex_unlock(&seats->mutex);
    watcher_settle(seats->watcher, -1);
    g_hash_table_unref(seats->by_key);
    g_free(seats);
}

Sandbox *seats_find(Seats *seats, const char *key)
{
    HOLD(&seats->mutex);
    const Seat *seat = g_hash_table_lookup(seats->by_key, key);
    return seat && state_of(seat) != SANDBOX_DELETED ? sandbox_ref(seat->sandbox) : NULL;
}

static bool make_room_in_pool(Seats *seats, Seat *seat, const Config *config, GError **error)
{
    for (;;) {
        Census census = count(seats, seat, NULL);
        if (state_of(seat) == SANDBOX_DELETED && census.kept > config->bay.max_kept)
            return fail(error, ERROR_EXHAUSTED,
                        "there are as many sandboxes as bay.max_kept allows; raise it, or wait for "
                        "one to expire");
        if (census.running < config->bay.max_running)
            return seat->has_room = true;
        if (!census.idlest)
            return fail(error, ERROR_EXHAUSTED,
                        "all the sandboxes that bay.max_running allows are busy; try again soon");
        stop_idlest(seats, &census);
    }
}

static bool make_room(Seats *seats, Seat *seat, const Config *config, GError **error)
{
    if (seat->is_pooled)
        return make_room_in_pool(seats, seat, config, error);
    for (;;) {
        Census own = seat->user ? count(seats, seat, seat->user) : (Census){0};
        if (state_of(seat) == SANDBOX_DELETED && own.kept > config->sandbox.max_kept_per_user)
            return fail(error, ERROR_EXHAUSTED,
                        "this user has all the sandboxes that sandbox.max_kept_per_user allows; "
                        "`hutch sessions --rm` deletes one");
        bool own_is_full = own.running >= config->sandbox.max_running_per_user;
        Census census = own_is_full ? own : count(seats, seat, NULL);
        if (!own_is_full && census.running < config->sandbox.max_running)
            return seat->has_room = true;
        if (!census.idlest)
            return fail(error, ERROR_EXHAUSTED,
                        "all the sandboxes that sandbox.%s allows are busy; try again soon",
                        own_is_full ? "max_running_per_user" : "max_running");
        stop_idlest(seats, &census);
    }
}

/* Waits for this caller's turn at the seat. */
static Seat *begin_opening(Seats *seats, const char *key, const Tenant *tenant, Wait wait,
                           GError **error)
{
    do {
        HOLD(&seats->mutex);
        Seat *seat =
            g_hash_table_lookup(seats->by_key, key) ?: add_seat(seats, key, tenant->user, NULL);
        seat->is_pooled |= tenant->is_pooled;
        if (!seat->is_opening) {
            seat->is_opening = true;
            return seat;
        }
    } while (wait_sleep(wait, OPENING_RETRY_MS));
    return fail_errno_null(error, "the session's sandbox was still starting");
}

static SandboxInUse *make(Seats *seats, Seat *seat, const Tenant *tenant, Wait wait, GError **error)
{
    json_auto_t *claim =
        json_pack("{s:s, s:s?, s:o*}", "key", tenant->key, "session", tenant->session, "pooled",
                  tenant->is_pooled ? json_true() : NULL);
    Sandbox *sandbox = tenant->make(tenant->context, claim, wait, error);
    if (!sandbox)
        return NULL;
    HOLD(&seats->mutex);
    sandbox_unref(seat->sandbox);
    seat->sandbox = sandbox;
    return sandbox_use(sandbox);
}

static SandboxInUse *open_seat(Seats *seats, Seat *seat, const Tenant *tenant, const Config *config,
                               Wait wait, GError **error)
{
    /* From here on it is not stopped as idle; a stop that has begun is waited out. */
    g_autoptr(SandboxInUse) use = seat->sandbox ? sandbox_use(seat->sandbox) : NULL;
    SandboxState state = state_of(seat);
    if (state == SANDBOX_RUNNING)
        return g_steal_pointer(&use);
    g_mutex_lock(&seats->mutex);
    bool admitted = state == SANDBOX_PAUSED || make_room(seats, seat, config, error);
    g_mutex_unlock(&seats->mutex);
    if (admitted && state == SANDBOX_DELETED && tenant->key)
        return make(seats, seat, tenant, wait, error);
    return admitted &&
                   tenant->wake(tenant->context, tenant->key ? use : tenant->sandbox, wait, error)
               ? g_steal_pointer(&use)
               : NULL;
}

SandboxInUse *seats_take(Seats *seats, const Tenant *tenant, Wait wait, GError **error)
{
    const char *key = tenant->key ?: json_get_string(sandbox_seat(tenant->sandbox), "key");
    if (!key)
        return sandbox_use(tenant->sandbox);
    g_autoptr(Config) config = settings_get(seats->settings);
    Seat *seat = begin_opening(seats, key, tenant, wait, error);
    if (!seat)
        return NULL;
    SandboxInUse *use = open_seat(seats, seat, tenant, config, wait, error);
    HOLD(&seats->mutex);
    seat->is_opening = seat->has_room = false;
    set_alarm(seats, wall_clock_ms(), config);
    return use;
}

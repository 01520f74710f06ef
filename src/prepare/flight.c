#include "prepare/flight.h"

enum {
    CANCEL_CHECK_US = 100000
};

/* Its leader and each waiter hold a reference. */
typedef struct {
    bool landed;
    GError *failure;
} Flight;

struct Flights {
    GMutex mutex;
    GCond landing;
    GHashTable *by_key;
};

Flights *flights_new(void)
{
    Flights *flights = g_new0(Flights, 1);
    flights->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    return flights;
}

void flights_free(Flights *flights)
{
    g_hash_table_unref(flights->by_key);
    g_free(flights);
}

static void flight_clear(void *flight)
{
    g_clear_error(&((Flight *)flight)->failure);
}

static void flight_unref(Flight *flight)
{
    g_atomic_rc_box_release_full(flight, flight_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flight, flight_unref)

static Flight *board(Flights *flights, const char *key, bool *leads)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&flights->mutex);
    Flight *flight = g_hash_table_lookup(flights->by_key, key);
    *leads = !flight;
    if (flight)
        return g_atomic_rc_box_acquire(flight);
    flight = g_atomic_rc_box_new0(Flight);
    g_hash_table_insert(flights->by_key, (char *)key, flight);
    return flight;
}

static void land(Flights *flights, const char *key, Flight *flight)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&flights->mutex);
    flight->landed = true;
    g_hash_table_remove(flights->by_key, key);
    g_cond_broadcast(&flights->landing);
}

static bool await_landing(Flights *flights, const Flight *flight, Wait wait)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&flights->mutex);
    while (!flight->landed && wait_sleep(wait, 0))
        g_cond_wait_until(&flights->landing, &flights->mutex,
                          g_get_monotonic_time() + CANCEL_CHECK_US);
    return flight->landed;
}

bool flight_share(const Job *job, const char *key, const char *title, FlightWork *work,
                  void *context, GError **error)
{
    Flights *flights = job->preparer->flights;
    bool leads = false;
    g_autoptr(Flight) flight = board(flights, key, &leads);
    if (leads) {
        work(context, &flight->failure);
        land(flights, key, flight);
    } else {
        progress_say(job->progress, PROGRESS_STEP, "%s (another caller is at it)", title);
        if (!await_landing(flights, flight, job->wait))
            return fail_errno(error, "the build was not waited for");
        if (flight->failure && error_kind(flight->failure) == ERROR_CANCELLED)
            return flight_share(job, key, title, work, context, error);
    }
    if (flight->failure)
        g_propagate_error(error, g_error_copy(flight->failure));
    return !flight->failure;
}

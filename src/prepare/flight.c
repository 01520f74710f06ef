#include "prepare/flight.h"

#include "base/lock.h"

enum {
    CANCEL_CHECK_US = 100000,
    NEWS_KEPT = 64, /* a waiter that comes late or reads slowly misses what is older */
};

typedef struct {
    ProgressKind kind;
    char *text;
} News;

/* Its leader and each waiter hold a reference. */
typedef struct {
    Flights *flights;
    Progress leader;
    /* Under the mutex. */
    News news[NEWS_KEPT];
    uint64_t news_count;
    bool landed;
    bool abandoned; /* it failed for a reason that is the leader's alone */
    GError *failure;
} Flight;

struct Flights {
    GMutex mutex;
    GCond change;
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

static void flight_clear(void *pointer)
{
    Flight *flight = pointer;
    for (size_t i = 0; i < NEWS_KEPT; i++)
        g_free(flight->news[i].text);
    g_clear_error(&flight->failure);
}

static void flight_unref(Flight *flight)
{
    g_atomic_rc_box_release_full(flight, flight_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flight, flight_unref)

static Flight *board(Flights *flights, const char *key, bool *leads)
{
    HOLD(&flights->mutex);
    Flight *flight = g_hash_table_lookup(flights->by_key, key);
    *leads = !flight;
    if (flight)
        return g_atomic_rc_box_acquire(flight);
    flight = g_atomic_rc_box_new0(Flight);
    flight->flights = flights;
    g_hash_table_insert(flights->by_key, (char *)key, flight);
    return flight;
}

static void announce(void *context, ProgressKind kind, const char *text)
{
    Flight *flight = context;
    g_mutex_lock(&flight->flights->mutex);
    News *slot = &flight->news[flight->news_count++ % NEWS_KEPT];
    g_free(slot->text);
    *slot = (News){kind, g_strdup(text)};
    g_cond_broadcast(&flight->flights->change);
    g_mutex_unlock(&flight->flights->mutex);
    progress_say(flight->leader, kind, "%s", text);
}

static void lead(Flight *flight, Job *job, const char *key, FlightWork *work, void *context)
{
    flight->leader = job->progress;
    job->progress = (Progress){announce, flight};
    GError *failure = NULL;
    bool abandoned = !work(context, &failure) &&
                     (error_kind(failure) == ERROR_CONFLICT || !wait_sleep(job->wait, 0));
    job->progress = flight->leader;

    HOLD(&flight->flights->mutex);
    flight->landed = true;
    flight->abandoned = abandoned;
    flight->failure = failure;
    g_hash_table_remove(flight->flights->by_key, key);
    g_cond_broadcast(&flight->flights->change);
}

/* The text, which the caller frees, is NULL once the flight has landed and all has been heard. */
static bool await_news(const Flight *flight, uint64_t *heard, News *news, Wait wait)
{
    Flights *flights = flight->flights;
    HOLD(&flights->mutex);
    while (wait_sleep(wait, 0)) {
        *heard = MAX(*heard + NEWS_KEPT, flight->news_count) - NEWS_KEPT;
        *news = *heard < flight->news_count ? flight->news[(*heard)++ % NEWS_KEPT] : (News){0};
        news->text = g_strdup(news->text);
        if (news->text || flight->landed)
            return true;
        g_cond_wait_until(&flights->change, &flights->mutex,
                          g_get_monotonic_time() + CANCEL_CHECK_US);
    }
    return false;
}

static bool follow(const Flight *flight, const Job *job, GError **error)
{
    progress_say(job->progress, PROGRESS_STEP, "Joining another caller's work");
    uint64_t heard = 0;
    for (News news; await_news(flight, &heard, &news, job->wait); g_free(news.text)) {
        if (!news.text)
            return true;
        progress_say(job->progress, news.kind, "%s", news.text);
    }
    return fail_errno(error, "the build was not waited for");
}

bool flight_share(Job *job, const char *key, FlightWork *work, void *context, GError **error)
{
    bool leads = false;
    g_autoptr(Flight) flight = board(job->preparer->flights, key, &leads);
    if (leads)
        lead(flight, job, key, work, context);
    else if (!follow(flight, job, error))
        return false;
    else if (flight->abandoned)
        return flight_share(job, key, work, context, error);
    if (flight->failure)
        g_propagate_error(error, g_error_copy(flight->failure));
    return !flight->failure;
}

/* A template's first build takes longer than Bay's clients wait for a response, so it goes on
 * without the request, and they ask again. */

#include "api/bay/internal.h"
#include "base/id.h"
#include "base/lock.h"
#include "session/router.h"
#include "session/seats.h"

enum {
    PATIENCE_MS = 3000,
    FAILURE_KEPT_MS = 10 * 60 * 1000,
};

struct BayStarts {
    Sessions *sessions;
    GThreadPool *threads; /* NULL until one is needed */
    GMutex mutex;         /* spans no I/O */
    GCond changed;
    GHashTable *by_key;
};

/* Its thread frees it, unless it fails. */
typedef struct {
    BayStarts *starts;
    char *key, *template;
    Principal principal;
    json_t *label;

    /* Under the lock. */
    bool is_abandoned;
    GError *failure;
    int64_t failed_at;
} Start;

static void start_free(void *pointer)
{
    Start *start = pointer;
    g_free(start->key);
    g_free(start->template);
    json_decref(start->label);
    g_clear_error(&start->failure);
    g_free(start);
}

char *bay_key(const Principal *principal, const char *id)
{
    return digest_of("bay", principal->user, principal->token, id, NULL);
}

int64_t bay_time_left(const json_t *label, const Config *config)
{
    int64_t end = json_integer_value(json_object_get(label, "expires_at")) ?: INT64_MAX;
    return CLAMP(end - wall_clock_ms(), 1, config->bay.orphan_timeout);
}

static Sandbox *make(void *pointer, json_t *seat, Wait wait, GError **error)
{
    const Start *start = pointer;
    Sessions *sessions = start->starts->sessions;
    g_autoptr(Config) config = settings_get(sessions->preparer->settings);
    json_object_set(seat, BAY_LABEL, start->label);
    json_object_set_new(seat, FOLLOWS_SETTINGS, json_true());
    g_auto(SandboxOptions) options = SANDBOX_OPTIONS_DEFAULT;
    options.recipe.template = g_strdup(start->template);
    resources_apply(&options.resources, &config->sandbox.resources);
    options.limits = config->sandbox.limits;
    options.ttl = bay_time_left(start->label, config);
    options.detached = true;
    options.seat = seat;
    g_autoptr(Sandbox) sandbox = sandbox_from_options(sessions->preparer, &start->principal,
                                                      &options, KEPT_RECORDED, wait, error);
    if (!sandbox || router_check_named(sessions, &start->principal, config, sandbox, error))
        return g_steal_pointer(&sandbox);
    sandbox_delete(sandbox, true);
    return NULL;
}

/* Takes over `failure`. Returns whether anybody still wants the sandbox. */
static bool conclude(Start *start, GError *failure)
{
    BayStarts *starts = start->starts;
    HOLD(&starts->mutex);
    bool is_wanted = !start->is_abandoned;
    start->failure = failure;
    start->failed_at = now_ms();
    if (!failure || !is_wanted)
        g_hash_table_remove(starts->by_key, start->key);
    g_cond_broadcast(&starts->changed);
    return is_wanted;
}

static void run(void *pointer, G_GNUC_UNUSED void *nothing)
{
    Start *start = pointer;
    Sessions *sessions = start->starts->sessions;
    g_autoptr(Config) config = settings_get(sessions->preparer->settings);
    /* A member keeps to a member's budget, and so cannot crowd a bot's chats out. */
    Tenant tenant = {.key = start->key,
                     .user = principal_user(&start->principal),
                     .session = json_get_string(start->label, "id"),
                     .make = make,
                     .context = start,
                     .is_pooled = principal_is_admin(&start->principal, config)};
    GError *failure = NULL;
    g_autoptr(SandboxInUse) sandbox =
        seats_take(sessions->seats, &tenant, sessions->preparer->lifetime, &failure);
    if (failure)
        g_message("%s did not start: %s", tenant.session, failure->message);
    if (!conclude(start, failure) && sandbox)
        sandbox_delete(sandbox, true);
}

static gboolean is_stale(G_GNUC_UNUSED void *key, void *pointer, G_GNUC_UNUSED void *nothing)
{
    const Start *start = pointer;
    return start->failure && start->failed_at < now_ms() - FAILURE_KEPT_MS;
}

bool bay_start(BayStarts *starts, const Principal *principal, const char *template, json_t *label,
               GError **error)
{
    g_autofree char *key = bay_key(principal, json_get_string(label, "id"));
    Start *start = g_new(Start, 1);
    *start = (Start){starts, g_strdup(key), g_strdup(template), *principal, json_incref(label)};
    int64_t deadline = g_get_monotonic_time() + PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
    HOLD(&starts->mutex);
    g_hash_table_foreach_remove(starts->by_key, is_stale, NULL);
    g_hash_table_insert(starts->by_key, start->key, start);
    if (!starts->threads)
        starts->threads = g_thread_pool_new(run, NULL, -1, false, NULL);
    g_thread_pool_push(starts->threads, start, NULL);
    while ((start = g_hash_table_lookup(starts->by_key, key)) && !start->failure)
        if (!g_cond_wait_until(&starts->changed, &starts->mutex, deadline))
            return true;
    if (!start)
        return true;
    g_propagate_error(error, g_steal_pointer(&start->failure));
    g_hash_table_remove(starts->by_key, key);
    return false;
}

StartState bay_start_find(BayStarts *starts, const char *key, json_t **label)
{
    HOLD(&starts->mutex);
    const Start *start = g_hash_table_lookup(starts->by_key, key);
    if (!start || start->is_abandoned)
        return START_UNKNOWN;
    *label = json_incref(start->label);
    return start->failure ? START_FAILED : START_PENDING;
}

void bay_start_abandon(BayStarts *starts, const char *key)
{
    HOLD(&starts->mutex);
    Start *start = g_hash_table_lookup(starts->by_key, key);
    if (start && start->failure)
        g_hash_table_remove(starts->by_key, key);
    else if (start)
        start->is_abandoned = true;
}

BayStarts *bay_starts_new(Sessions *sessions)
{
    BayStarts *starts = g_new(BayStarts, 1);
    *starts = (BayStarts){
        sessions, .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, start_free)};
    return starts;
}

void bay_starts_free(BayStarts *starts)
{
    if (!starts)
        return;
    if (starts->threads)
        g_thread_pool_free(starts->threads, false, true);
    g_hash_table_unref(starts->by_key);
    g_free(starts);
}

#include "api/bay/internal.h"
#include "base/id.h"
#include "session/seats.h"

#define TTL_MAX (10.0 * 365 * 24 * 60 * 60)

static int64_t time_in(const json_t *label, const char *key)
{
    return json_integer_value(json_object_get(label, key));
}

/* A sandbox that is stopped is ready too, since any call starts it. AstrBot would take "idle" just
 * after a creation for a boot that never ends. */
static bool respond_label(Request *request, unsigned status, const json_t *label, StartState state)
{
    static const char *const statuses[] = {
        [START_UNKNOWN] = "ready", [START_PENDING] = "starting", [START_FAILED] = "failed"};
    const char *id = json_get_string(label, "id");
    return respond_json(request, status,
                        json_pack("{s:s, s:s, s:s, s:s, s:O, s:o, s:o, s:n}", "id", id, "status",
                                  statuses[state], "profile", json_get_string(label, "profile"),
                                  "cargo_id", id, "capabilities",
                                  json_object_get(label, "capabilities"), "created_at",
                                  json_from_time(time_in(label, "created_at")), "expires_at",
                                  json_from_time(time_in(label, "expires_at")), "idle_expires_at"));
}

typedef struct {
    char *profile;
    int64_t ttl; /* seconds */
} Wanted;

static const Field wanted_fields[] = {
    FIELD(Wanted, profile, read_string),
    FIELD(Wanted, ttl, read_integer, .max = TTL_MAX),
    {0},
};

static void wanted_clear(Wanted *wanted)
{
    fields_clear(wanted_fields, wanted);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wanted, wanted_clear)

/* AstrBot's boot runs commands, so a sandbox is of no use to whoever may not. */
static bool check_may_execute(const Api *api, const Principal *principal, GError **error)
{
    g_autoptr(Config) config = settings_get(api->settings);
    if (config->computer_use.runtime == RUNTIME_NONE)
        return fail(error, ERROR_FORBIDDEN, "Hutch's computer_use.runtime is \"none\"");
    return principal_may_execute(principal, config, false) ||
           fail(error, ERROR_FORBIDDEN,
                "this token's user may not run code; add \"%s\" to Hutch's computer_use.admins, or "
                "set computer_use.members_execute",
                principal->user);
}

static json_t *new_label(const Api *api, const char *profile, const char *template, int64_t ttl,
                         GError **error)
{
    json_t *capabilities = bay_capabilities_of(api, template, error);
    if (!capabilities)
        return NULL;
    g_autofree char *id = id_new();
    json_int_t now = wall_clock_ms();
    return json_pack("{s:s+, s:s, s:o, s:I, s:I}", "id", "bay-", id, "profile", profile,
                     "capabilities", capabilities, "created_at", now, "expires_at",
                     ttl ? now + ttl * 1000 : 0);
}

bool bay_post_sandbox(Request *request, GError **error)
{
    const Api *api = request_context(request);
    const Principal *principal = request_principal(request);
    g_auto(Wanted) wanted = {0};
    if (!check_may_execute(api, principal, error) ||
        !request_read_body(request, wanted_fields, &wanted, error))
        return false;
    const char *profile = wanted.profile ?: BAY_DEFAULT_PROFILE;
    g_autofree char *template = bay_template_of(request, profile, error);
    json_auto_t *label = template ? new_label(api, profile, template, wanted.ttl, error) : NULL;
    if (!label || !bay_start(api->bay_starts, principal, template, label, error))
        return false;
    g_autofree char *key = bay_key(principal, json_get_string(label, "id"));
    json_auto_t *same = NULL;
    return respond_label(request, STATUS_CREATED, label,
                         bay_start_find(api->bay_starts, key, &same));
}

typedef struct {
    char *key;
    StartState state;
    json_t *label;
    Sandbox *sandbox; /* NULL until its start has succeeded */
} Found;

static void found_clear(Found *found)
{
    g_free(found->key);
    json_decref(found->label);
    sandbox_unref(found->sandbox);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Found, found_clear)

/* A start is forgotten only once it has its seat, so looking in this order misses none. */
static bool find(const Request *request, Found *found, GError **error)
{
    const Api *api = request_context(request);
    const char *id = request_segment(request, 0);
    found->key = bay_key(request_principal(request), id);
    found->state = bay_start_find(api->bay_starts, found->key, &found->label);
    if (found->state != START_UNKNOWN)
        return true;
    if (!(found->sandbox = seats_find(api->sessions->seats, found->key)))
        return fail(error, ERROR_NOT_FOUND, "this token has no sandbox %.100s; it may have expired",
                    id);
    found->label = json_incref(json_object_get(sandbox_seat(found->sandbox), BAY_LABEL));
    return true;
}

static bool renew(const Request *request, const Found *found, GError **error)
{
    g_autoptr(Config) config = settings_get(((const Api *)request_context(request))->settings);
    int64_t end = time_in(found->label, "expires_at");
    bool ends_sooner =
        end && end - time_in(found->label, "created_at") <= config->bay.orphan_timeout;
    return !found->sandbox || ends_sooner ||
           sandbox_set_ttl(found->sandbox, bay_time_left(found->label, config), error);
}

Sandbox *bay_requested_sandbox(const Request *request, GError **error)
{
    g_auto(Found) found = {0};
    if (!find(request, &found, error) || !renew(request, &found, error))
        return NULL;
    if (!found.sandbox)
        return fail_null(error, ERROR_NOT_PREPARED, "the sandbox %s",
                         found.state == START_PENDING ? "is still starting"
                                                      : "did not start; hutchd's log says why");
    return g_steal_pointer(&found.sandbox);
}

bool bay_get_sandbox(Request *request, GError **error)
{
    g_auto(Found) found = {0};
    return find(request, &found, error) && renew(request, &found, error) &&
           respond_label(request, STATUS_OK, found.label, found.state);
}

bool bay_delete_sandbox(Request *request, GError **error)
{
    const Api *api = request_context(request);
    g_auto(Found) found = {0};
    if (!find(request, &found, error))
        return false;
    bay_start_abandon(api->bay_starts, found.key);
    /* It may have started meanwhile. */
    g_autoptr(Sandbox) sandbox = seats_find(api->sessions->seats, found.key);
    if (sandbox)
        sandbox_delete(sandbox, true);
    return respond_nothing(request);
}

#include <signal.h>
#include <unistd.h>

#include "api/handlers.h"
#include "prepare/shelf.h"
#include "store/gc.h"

bool get_daemon(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    json_t *routes = json_array();
    for (const Route *route = api_routes; route->method; route++)
        json_array_append_new(routes, json_sprintf("%s %s", route->method, route->path));
    return respond_json(request, STATUS_OK,
                        json_pack("{s:s, s:i, s:o, s:o}", "version", HUTCH_VERSION, "pid", getpid(),
                                  "home", json_from_text(api->store->home), "routes", routes));
}

static void add_checks(Provider *provider, json_t *list)
{
    static const char *const statuses[] = {
        [CHECK_OK] = "ok", [CHECK_WARNING] = "warning", [CHECK_FAILED] = "failed"};
    g_autoptr(GArray) checks = provider->diagnose(provider);
    for (unsigned i = 0; i < checks->len; i++) {
        const Check *check = &g_array_index(checks, Check, i);
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:o}", "name", check->name, "status",
                                              statuses[check->status], "detail",
                                              json_from_text(check->detail), "fix",
                                              json_from_text(check->fix)));
    }
}

bool get_doctor(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    json_t *list = json_array();
    add_checks(registry_provider(api->registry, NULL, NULL), list);
    add_checks(registry_provider(api->registry, "docker", NULL), list);
    add_access_checks(api, list);
    return respond_list(request, STATUS_OK, "checks", list);
}

static void terminate(G_GNUC_UNUSED void *nothing)
{
    kill(getpid(), SIGTERM);
}

bool post_shutdown(Request *request, G_GNUC_UNUSED GError **error)
{
    request_afterwards(request, terminate, NULL);
    return respond_nothing(request);
}

bool post_gc(Request *request, GError **error)
{
    static const Field fields[] = {
        FIELD(GcPolicy, budget, read_size), FIELD(GcPolicy, dry_run, read_bool), {0}};
    const Api *api = request_context(request);
    Provider *provider = registry_provider(api->registry, NULL, NULL);
    g_autoptr(Config) config = settings_get(api->settings);
    GcPolicy policy = {.budget = config->store.budget};
    GcReport report;
    uint64_t written = 0;
    uint64_t inputs = 0;
    if (!request_read_body(request, fields, &policy, error))
        return false;
    registry_settle(api->registry);
    if (!gc_collect(api->store, policy, &report, error) ||
        !shelf_collect(api->store, policy.dry_run, &report.freed, &inputs, error) ||
        !provider->measure(provider, &written, error))
        return false;
    return respond_json(request, STATUS_OK,
                        json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "freed",
                                  (json_int_t)report.freed, "budget", (json_int_t)policy.budget,
                                  "in_use", (json_int_t)report.in_use, "named",
                                  (json_int_t)report.named, "cached", (json_int_t)report.cached,
                                  "sandboxes", (json_int_t)written, "inputs", (json_int_t)inputs));
}

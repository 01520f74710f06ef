/* `hutch list` and `hutch info`. */
#include "cli/actions.h"
#include "cli/api.h"
#include "cli/report.h"

static char *cell_network_mode(const json_t *sandbox, const char *key)
{
    return cell_text(json_object_get(sandbox, key), "mode");
}

bool do_list(Invocation *invocation, GError **error)
{
    static const Column columns[] = {
        {"ID", cell_text, "id"},
        {"NAME", cell_text, "name"},
        {"STATE", cell_text, "state"},
        {"TEMPLATE", cell_origin},
        {"NETWORK", cell_network_mode, "network"},
        {"CREATED", cell_time, "created_at"},
        {"EXPIRES", cell_time, "expires_at"},
        {NULL},
    };
    return report_listing(invocation, "GET /v1/sandboxes", "sandboxes", columns, error);
}

static char *cell_network(const json_t *sandbox, const char *key)
{
    const json_t *network = json_object_get(sandbox, key);
    g_autofree char *hosts = cell_text(network, "allowed_hosts");
    g_autofree char *ranges = cell_text(network, "allow_cidrs");
    GString *text = g_string_new(json_get_string(network, "mode"));
    if (hosts)
        g_string_append_printf(text, ": %s", hosts);
    if (ranges)
        g_string_append_printf(text, "; also %s", ranges);
    return g_string_free(text, false);
}

static char *cell_lifetime(const json_t *sandbox, const char *key)
{
    g_autofree char *owner = cell_text(sandbox, key);
    return owner ? g_strconcat("ends with process ", owner, NULL) : g_strdup("detached");
}

static char *cell_limit(const json_t *sandbox, const char *key)
{
    const json_t *limit = json_object_get(json_object_get(sandbox, "limits"), key);
    Cell *amount = strcmp(key, "memory") == 0 || strcmp(key, "disk") == 0 ? cell_size : cell_text;
    g_autofree char *value = amount(limit, "value");
    g_autofree char *used = amount(json_object_get(sandbox, "usage"), key);
    const char *means = json_get_string(limit, "enforced_by");
    GString *text = g_string_new(value ?: "no limit");
    if (json_is_true(json_object_get(limit, "soft")))
        g_string_append(text, ", soft");
    if (value && means)
        g_string_append_printf(text, ", enforced by %s", means);
    else if (value)
        g_string_append(text, ", not enforced on this host");
    if (used)
        g_string_append_printf(text, " (%s in use)", used);
    return g_string_free(text, false);
}

static char *cell_gpu(const json_t *sandbox, const char *key)
{
    const json_t *gpu = json_object_get(sandbox, key);
    g_autofree char *which = cell_text(gpu, "device") ?: cell_text(gpu, "model");
    return g_strconcat(which, json_is_true(json_object_get(gpu, "shared")) ? ", shared" : "", NULL);
}

static char *cell_usage(const json_t *sandbox, const char *key)
{
    double count = json_number_value(json_object_get(json_object_get(sandbox, "usage"), key));
    bool seconds = g_str_has_suffix(key, "_seconds");
    return count > 0 ? g_strdup_printf(seconds ? "%.2fs" : "%.0f", count) : NULL;
}

static char *cell_controls(const json_t *sandbox, const char *key)
{
    GString *names = g_string_new(NULL);
    json_t *controls = json_object_get(sandbox, key);
    for (void *at = json_object_iter(controls); at; at = json_object_iter_next(controls, at))
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", json_object_iter_key(at));
    return g_string_free(names, false);
}

static char *cell_policy(const json_t *sandbox, const char *key)
{
    bool containers = json_is_true(json_object_get(json_object_get(sandbox, key), "containers"));
    return containers ? g_strdup("may run containers") : NULL;
}

static char *join_items(const json_t *items, char *(*describe)(const json_t *item))
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(items); i++) {
        g_autofree char *item = describe(json_array_get(items, i));
        g_string_append_printf(text, "%s%s", i > 0 ? "; " : "", item);
    }
    return g_string_free(text, false);
}

static char *describe_mount(const json_t *mount)
{
    return g_strdup_printf(
        "%s at %s, %s", json_get_string(mount, "source"), json_get_string(mount, "destination"),
        json_is_true(json_object_get(mount, "read_only")) ? "read-only" : "writable");
}

static char *describe_forward(const json_t *forward)
{
    return g_strdup_printf("%d at 127.0.0.1:%d",
                           (int)json_integer_value(json_object_get(forward, "port")),
                           (int)json_integer_value(json_object_get(forward, "host_port")));
}

static char *describe_service(const json_t *process)
{
    g_autofree char *state = cell_process_state(process, NULL);
    return g_strdup_printf("%s: %s", json_get_string(process, "service"), state);
}

static char *cell_mounts(const json_t *sandbox, const char *key)
{
    return join_items(json_object_get(sandbox, key), describe_mount);
}

static char *cell_forwards(const json_t *sandbox, const char *key)
{
    return join_items(json_object_get(sandbox, key), describe_forward);
}

static char *cell_services(const json_t *sandbox, const char *key)
{
    return join_items(json_object_get(sandbox, key), describe_service);
}

bool do_info(Invocation *invocation, GError **error)
{
    static const Column lines[] = {
        {"id", cell_text, "id"},
        {"name", cell_text, "name"},
        {"state", cell_text, "state"},
        {"provider", cell_text, "provider"},
        {"runner", cell_text, "runner"},
        {"capabilities", cell_text, "capabilities"},
        {"template", cell_text, "template"},
        {"image", cell_text, "image"},
        {"snapshot", cell_text, "snapshot"},
        {"created", cell_time, "created_at"},
        {"expires", cell_time, "expires_at"},
        {"lifetime", cell_lifetime, "owner_pid"},
        {"user", cell_text, "user"},
        {"workdir", cell_text, "workdir"},
        {"network", cell_network, "network"},
        {"policy", cell_policy, "policy"},
        {"cpu", cell_limit, "cpu"},
        {"memory", cell_limit, "memory"},
        {"disk", cell_limit, "disk"},
        {"pids", cell_limit, "pids"},
        {"gpu", cell_gpu, "gpu"},
        {"cpu time", cell_usage, "cpu_seconds"},
        {"oom kills", cell_usage, "oom_kills"},
        {"mounts", cell_mounts, "mounts"},
        {"forwards", cell_forwards, "forwards"},
        {"services", cell_services, "services"},
        {"controls", cell_controls, "controls"},
        {NULL},
    };
    json_auto_t *sandbox = api_call(NULL, error, "GET /v1/sandboxes/%s", invocation->operands[0]);
    return report_record(invocation, lines, sandbox);
}

/* For those who watch: the health route, Prometheus's metrics, and what sandboxes use. */

#include <sys/resource.h>

#include "api/handlers.h"
#include "sandbox/snapshot.h"
#include "sandbox/usage.h"

enum {
    ASKED_MAX = 100,
    MEASURING_MS = 200, /* after which a request begins to measure no more disks */
};

typedef struct {
    Counter counter;
    double divisor;
    const char *key; /* in the API */
    const char *name, *type, *help;
} Gauge;

static const Gauge gauges[] = {
    {COUNTER_MEMORY, 1, "memory", "hutch_sandbox_memory_bytes", "gauge", "Memory in use."},
    {COUNTER_CPU_MICROSECONDS, 1e6, "cpu_seconds", "hutch_sandbox_cpu_seconds_total", "counter",
     "CPU time since the sandbox was last started."},
    {COUNTER_PIDS, 1, "pids", "hutch_sandbox_pids", "gauge", "Processes and threads."},
    {COUNTER_OOM_KILLS, 1, "oom_kills", "hutch_sandbox_oom_kills_total", "counter",
     "Processes killed for lack of memory."},
};

bool get_health(Request *request, G_GNUC_UNUSED GError **error)
{
    return respond_json(request, STATUS_OK, json_pack("{s:s}", "status", "ok"));
}

static json_t *describe_amount(int64_t amount, double divisor)
{
    if (amount < 0)
        return json_null();
    return divisor > 1 ? json_real((double)amount / divisor) : json_integer(amount);
}

static json_t *describe_usage(Sandbox *sandbox, bool may_measure)
{
    json_t *usage = json_pack("{s:s, s:o}", "state",
                              sandbox_state_names[MIN(sandbox_state(sandbox), SANDBOX_STOPPED)],
                              "disk", describe_amount(sandbox_disk_usage(sandbox, may_measure), 1));
    for (const Gauge *gauge = gauges; gauge < gauges + G_N_ELEMENTS(gauges); gauge++)
        json_object_set_new(
            usage, gauge->key,
            describe_amount(sandbox_count(sandbox, gauge->counter), gauge->divisor));
    json_object_set_new(usage, "at", json_real((double)now_ms() / 1000));
    return usage;
}

bool get_usage(Request *request, GError **error)
{
    static const Field fields[] = {{"sandboxes", read_string, .required = true}, {0}};
    const Api *api = request_context(request);
    g_autofree char *text = NULL;
    if (!request_read_query(request, fields, &text, error))
        return false;
    g_auto(GStrv) names = g_strsplit(text, ",", ASKED_MAX + 1);
    if (g_strv_length(names) > ASKED_MAX)
        return fail(error, ERROR_INVALID, "sandboxes: ask for at most %d at a time", ASKED_MAX);
    json_t *all = json_object();
    int64_t until = now_ms() + MEASURING_MS;
    for (char **name = names; *name; name++) {
        g_autoptr(Sandbox) sandbox =
            registry_find(api->registry, request_principal(request), *name, NULL);
        if (sandbox)
            json_object_set_new(all, sandbox_id(sandbox),
                                describe_usage(sandbox, now_ms() < until));
    }
    return respond_list(request, STATUS_OK, "usage", all);
}

static void add_family(GString *page, const char *name, const char *type, const char *help)
{
    g_string_append_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_single(GString *page, const char *name, const char *type, const char *help,
                       double value)
{
    add_family(page, name, type, help);
    g_string_append_printf(page, "%s %.15g\n", name, value);
}

static void add_daemon(GString *page)
{
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    add_family(page, "hutch_build_info", "gauge", "The version of hutchd.");
    g_string_append(page, "hutch_build_info{version=\"" HUTCH_VERSION "\"} 1\n");
    add_single(page, "process_cpu_seconds_total", "counter", "CPU time of hutchd itself.",
               (double)(own.ru_utime.tv_sec + own.ru_stime.tv_sec) +
                   (double)(own.ru_utime.tv_usec + own.ru_stime.tv_usec) / 1e6);
    add_single(page, "hutch_daemon_peak_memory_bytes", "gauge",
               "The most resident memory that hutchd itself has had.",
               (double)own.ru_maxrss * 1024);
}

static void add_stock(GString *page, const Api *api)
{
    json_auto_t *snapshots = snapshot_list(api->store);
    json_auto_t *runners = runners_list(api->runners, &PRINCIPAL_OPERATOR);
    unsigned connected = 0;
    for (size_t i = 0; i < json_array_size(runners); i++)
        connected += json_is_true(json_object_get(json_array_get(runners, i), "connected"));
    add_single(page, "hutch_snapshots", "gauge", "Snapshots.", (double)json_array_size(snapshots));
    add_single(page, "hutch_runners", "gauge", "Runners, connected or away.",
               (double)json_array_size(runners));
    add_single(page, "hutch_runners_connected", "gauge", "Runners that are connected.", connected);
}

static void add_census(GString *page, const GPtrArray *sandboxes)
{
    unsigned counts[SANDBOX_DELETED + 1] = {0};
    for (unsigned i = 0; i < sandboxes->len; i++)
        counts[sandbox_state(sandboxes->pdata[i])]++;
    add_family(page, "hutch_sandboxes", "gauge", "Sandboxes, by state.");
    for (SandboxState state = 0; state < SANDBOX_DELETED; state++)
        g_string_append_printf(page, "hutch_sandboxes{state=\"%s\"} %u\n",
                               sandbox_state_names[state], counts[state]);
}

static void add_label(GString *page, const char *name, const char *value)
{
    g_string_append_printf(page, ",%s=\"", name);
    for (const char *next = value ?: ""; *next; next++) {
        if (strchr("\\\"\n", *next))
            g_string_append_c(page, '\\');
        g_string_append_c(page, *next == '\n' ? 'n' : *next);
    }
    g_string_append_c(page, '"');
}

static void add_gauge(GString *page, const Gauge *gauge, const GPtrArray *sandboxes)
{
    add_family(page, gauge->name, gauge->type, gauge->help);
    for (unsigned i = 0; i < sandboxes->len; i++) {
        Sandbox *sandbox = sandboxes->pdata[i];
        int64_t count = sandbox_count(sandbox, gauge->counter);
        if (count < 0)
            continue;
        g_string_append_printf(page, "%s{sandbox=\"%s\"", gauge->name, sandbox_id(sandbox));
        add_label(page, "provider", sandbox_provider(sandbox)->name);
        add_label(page, "user", sandbox_holder(sandbox));
        g_string_append_printf(page, "} %.15g\n", (double)count / gauge->divisor);
    }
}

bool get_metrics(Request *request, G_GNUC_UNUSED GError **error)
{
    const Api *api = request_context(request);
    g_autoptr(GPtrArray) sandboxes = registry_list(api->registry, request_principal(request));
    GString *page = g_string_new(NULL);
    add_daemon(page);
    add_stock(page, api);
    add_census(page, sandboxes);
    for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++)
        add_gauge(page, &gauges[i], sandboxes);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(page);
    return respond_bytes(request, "text/plain; version=0.0.4; charset=utf-8", bytes);
}

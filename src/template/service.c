#include "template/service.h"

#include "template/probe.h"
#include "template/values.h"

enum {
    READY_TIMEOUT_DEFAULT = 120 * 1000,
};

static const char *const restart_names[] = {"never", "on-failure", "always", NULL};

void service_free(Service *service)
{
    if (!service)
        return;
    g_free(service->name);
    command_line_clear(&service->command);
    g_free(service->user);
    g_free(service->cwd);
    g_strfreev(service->env);
    g_strfreev(service->after);
    probe_clear(&service->ready);
    g_free(service);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

/* Also takes the words of Docker, systemd and Kubernetes. */
static bool read_restart(const Field *field, json_t *value, void *member, GError **error)
{
    static const struct {
        const char *word;
        Restart restart;
    } spellings[] = {
        {"never", RESTART_NEVER},
        {"no", RESTART_NEVER},
        {"none", RESTART_NEVER},
        {"false", RESTART_NEVER},
        {"on-failure", RESTART_ON_FAILURE},
        {"on_failure", RESTART_ON_FAILURE},
        {"onfailure", RESTART_ON_FAILURE},
        {"always", RESTART_ALWAYS},
        {"unless-stopped", RESTART_ALWAYS},
        {"true", RESTART_ALWAYS},
    };
    g_autofree char *word =
        json_is_string(value) ? g_strdup(json_string_value(value)) : json_text(value);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (g_ascii_strcasecmp(word, spellings[i].word) == 0) {
            *(Restart *)member = spellings[i].restart;
            return true;
        }
    }
    return read_choice(field, value, member, error);
}

static const Field service_fields[] = {
    FIELD(Service, command, read_command_line, .required = true),
    FIELD(Service, user, read_user),
    FIELD(Service, env, read_variables),
    FIELD(Service, cwd, read_absolute_path),
    FIELD(Service, ready, read_probe),
    FIELD(Service, ready_timeout, read_duration, .min = 1),
    FIELD(Service, after, read_one_or_more),
    FIELD(Service, restart, read_restart, .choices = restart_names),
    {0},
};

static Service *read_part(const char *name, json_t *part, GError **error)
{
    g_autoptr(Service) service = g_new0(Service, 1);
    service->name = g_strdup(name);
    service->ready_timeout = READY_TIMEOUT_DEFAULT;
    service->env = g_new0(char *, 1);
    service->after = g_new0(char *, 1);
    if (!check_name(name, error) || !(json_is_object(part) || fail_type("a table", part, error)))
        return NULL;
    const char *key;
    json_t *value;
    json_object_foreach (part, key, value)
        if (!fields_read_key(service_fields, key, value, service, error))
            return NULL;
    return g_steal_pointer(&service);
}

bool service_check_part(const char *name, json_t *part, GError **error)
{
    g_autoptr(Service) service = read_part(name, part, error);
    return service != NULL;
}

typedef struct {
    json_t *table;
    GPtrArray *waiting; /* the names on the way to the service at hand */
    GPtrArray *ordered;
} Ordering;

static bool check_awaited(const Ordering *ordering, const char *name, GError **error)
{
    guint start = 0;
    if (g_ptr_array_find_with_equal_func(ordering->waiting, name, g_str_equal, &start)) {
        g_autoptr(GString) cycle = g_string_new(NULL);
        for (guint i = start; i < ordering->waiting->len; i++)
            g_string_append_printf(cycle, "%s -> ", (char *)ordering->waiting->pdata[i]);
        return fail(error, ERROR_INVALID, "services wait in a cycle, %s%s; remove one of its links",
                    cycle->str, name);
    }
    if (json_object_get(ordering->table, name))
        return true;
    g_autofree char *suggestion = suggest_key(name, ordering->table);
    return fail(error, ERROR_INVALID, "no service is named \"%s\"%s", name,
                *suggestion ? suggestion : "; declare it, or take it out of \"after\"");
}

static gboolean has_name(const void *service, const void *name)
{
    return g_str_equal(((const Service *)service)->name, name);
}

/* Adds the services that `name` waits for, and then itself. */
static bool place(Ordering *ordering, const char *name, GError **error)
{
    if (g_ptr_array_find_with_equal_func(ordering->ordered, name, has_name, NULL))
        return true;
    json_t *table = json_object_get(ordering->table, name);
    g_autoptr(Service) service = read_part(name, table, error);
    if (!service || !fields_check_required(service_fields, table, error))
        return fail_prefix(error, "%s: ", name);
    g_ptr_array_add(ordering->waiting, service->name);
    for (char **awaited = service->after; *awaited; awaited++) {
        if (!check_awaited(ordering, *awaited, error))
            return fail_prefix(error, "%s: after: ", name);
        if (!place(ordering, *awaited, error))
            return false;
    }
    g_ptr_array_remove(ordering->waiting, service->name);
    g_ptr_array_add(ordering->ordered, g_steal_pointer(&service));
    return true;
}

bool read_services(G_GNUC_UNUSED const Field *field, json_t *value, void *member, GError **error)
{
    if (!json_is_object(value))
        return fail_type("a table of services", value, error);
    if (!check_named_count(value, error))
        return false;
    GPtrArray **services = member;
    g_clear_pointer(services, g_ptr_array_unref);
    *services = g_ptr_array_new_with_free_func((GDestroyNotify)service_free);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    Ordering ordering = {value, waiting, *services};
    const char *name;
    json_t *table;
    json_object_foreach (value, name, table)
        if (!place(&ordering, name, error))
            return false;
    return true;
}

static json_t *service_to_json(const Service *service)
{
    return json_pack("{s:o, s:s*, s:s*, s:o, s:o, s:s, s:o, s:f}", "command",
                     command_line_to_json(&service->command), "user", service->user, "cwd",
                     service->cwd, "env", json_from_environment(service->env), "after",
                     json_from_strings(service->after), "restart", restart_names[service->restart],
                     "ready", probe_to_json(&service->ready), "ready_timeout",
                     (double)service->ready_timeout / 1000);
}

json_t *services_to_json(const GPtrArray *services)
{
    json_t *table = json_object();
    for (guint i = 0; services && i < services->len; i++) {
        const Service *service = services->pdata[i];
        json_object_set_new(table, service->name, service_to_json(service));
    }
    return table;
}

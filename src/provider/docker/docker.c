#include "provider/docker/docker.h"

#include "base/id.h"
#include "base/paths.h"
#include "provider/docker/boot.h"
#include "provider/docker/machine.h"
#include "provider/docker/plan.h"

enum {
    DOCTOR_PATIENCE_MS = 2000
};

typedef struct {
    Provider provider;
    Settings *settings;
    const char *home;
    Watcher *watcher;
    GAsyncQueue *unwanted; /* handles of containers that are still to be removed */
} Docker;

static bool plan(Provider *provider, const Wish *wish, Plan *plan, Wait wait, GError **error)
{
    const Docker *docker = (const Docker *)provider;
    g_autoptr(Config) config = settings_get(docker->settings);
    return docker_plan(config, docker->home, wish, plan, wait, error);
}

static Check examine(const Config *config, bool is_default)
{
    g_autoptr(GError) error = NULL;
    Wait wait = wait_at_most(WAIT_FOREVER, DOCTOR_PATIENCE_MS);
    g_autofree char *socket = engine_locate(config->sandbox.docker_host, wait, &error);
    json_auto_t *about = socket ? engine_inspect((Engine){socket, wait}, &error, "/version") : NULL;
    const char *version = json_get_string(about, "Version");
    if (version)
        return (Check){"docker", CHECK_OK,
                       g_strdup_printf("version %.50s, at %s", version, socket)};
    return (Check){"docker", is_default ? CHECK_FAILED : CHECK_WARNING,
                   error ? g_strdup(error->message)
                         : g_strdup_printf("what answers at %s is no container engine", socket),
                   g_strdup("start the engine, or name its socket in sandbox.docker_host")};
}

/* Says nothing to those who have not asked for an engine. */
static GArray *diagnose(Provider *provider)
{
    g_autoptr(Config) config = settings_get(((const Docker *)provider)->settings);
    bool is_default = g_strcmp0(config->sandbox.mode, provider->name) == 0;
    GArray *checks = checks_new();
    if (is_default || config->sandbox.docker_host)
        g_array_append_vals(checks, (Check[]){examine(config, is_default)}, 1);
    return checks;
}

static bool check_limits(Provider *provider, LimitSet limits, GError **error)
{
    if (!limits)
        return true;
    g_autoptr(Config) config = settings_get(((const Docker *)provider)->settings);
    g_autofree char *socket = engine_locate(config->sandbox.docker_host, WAIT_FOREVER, error);
    LimitSet kept = socket ? boot_keepable_limits((Engine){socket, WAIT_FOREVER}, error) : -1;
    LimitSet unkept = limits & ~kept;
    return kept >= 0 &&
           (!unkept ||
            fail(error, ERROR_UNSUPPORTED,
                 "the %s limit cannot be enforced, as the container engine has no cgroup "
                 "for it; `--limits best-effort` does without",
                 unkept & LIMIT_MEMORY ? "memory"
                 : unkept & LIMIT_CPU  ? "cpu"
                                       : "pids"));
}

static void remove_or_remember(Docker *docker, const char *handle)
{
    g_autoptr(GError) error = NULL;
    g_auto(Container) container;
    container_open(&container, docker->home, handle);
    if (container_remove(&container, &error))
        return;
    g_warning("a container is left for `hutch gc` to remove: %s", error->message);
    g_async_queue_push(docker->unwanted, g_strdup(handle));
}

static void remove_unwanted(void *pointer)
{
    Docker *docker = pointer;
    for (int left = g_async_queue_length(docker->unwanted); left > 0; left--) {
        g_autofree char *handle = g_async_queue_try_pop(docker->unwanted);
        if (handle)
            remove_or_remember(docker, handle);
    }
}

/* On another thread, since the engine may hang. */
static void tidy(Provider *provider)
{
    Docker *docker = (Docker *)provider;
    if (g_async_queue_length(docker->unwanted) > 0)
        watcher_defer(docker->watcher, (Chore){remove_unwanted, docker});
}

static void destroy(Machine *machine, G_GNUC_UNUSED bool promptly)
{
    remove_or_remember((Docker *)machine->provider, machine->handle);
}

static Machine *create(Provider *provider, const MachineSpec *spec, G_GNUC_UNUSED Wait wait,
                       GError **error)
{
    Machine *machine = docker_machine_open(provider, ((Docker *)provider)->home, id_new(), spec);
    tidy(provider);
    if (provider->start(machine, spec, error))
        return machine;
    destroy(machine, true);
    provider->release(machine);
    return NULL;
}

/* Even with no container left: its next start makes one, with the same workspace. */
static Machine *adopt(Provider *provider, const char *handle, const MachineSpec *spec)
{
    return docker_machine_open(provider, ((Docker *)provider)->home, g_strdup(handle), spec);
}

static void sweep(Provider *provider, GHashTable *kept)
{
    Docker *docker = (Docker *)provider;
    g_autofree char *folder = g_build_filename(docker->home, CONTAINERS_FOLDER, NULL);
    g_auto(GStrv) handles = list_folder(folder);
    for (char **handle = handles; *handle; handle++)
        if (!g_hash_table_contains(kept, *handle))
            g_async_queue_push(docker->unwanted, g_strdup(*handle));
    tidy(provider);
}

static void docker_close(Provider *provider)
{
    g_async_queue_unref(((Docker *)provider)->unwanted);
    g_free(provider);
}

static const Provider calls = {
    .name = "docker",
    .has_users = true,
    .one_per_user = true,
    .plan = plan,
    .diagnose = diagnose,
    .check_limits = check_limits,
    .create = create,
    .adopt = adopt,
    .sweep = sweep,
    .idle = tidy,
    .close = docker_close,
    .destroy = destroy,
};

Provider *docker_open(Settings *settings, const char *home, Watcher *watcher)
{
    Docker *docker = g_new(Docker, 1);
    *docker = (Docker){calls, settings, home, watcher, g_async_queue_new_full(g_free)};
    docker_machine_calls(&docker->provider);
    return &docker->provider;
}

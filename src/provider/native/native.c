#include "provider/native/native.h"

#include "provider/native/containers.h"
#include "provider/native/disk.h"
#include "provider/native/doctor.h"
#include "provider/native/gpus.h"
#include "provider/native/machine.h"
#include "provider/native/memory.h"
#include "provider/native/runtime.h"
#include "provider/native/spares.h"
#include "wire/fd.h"

static GArray *diagnose(Provider *provider)
{
    return doctor_examine((Native *)provider, true);
}

static bool check_limits(Provider *provider, LimitSet limits, GError **error)
{
    const GArray *hierarchies = ((const Native *)provider)->hierarchies;
    const char *unkept = NULL;
    /* RLIMIT_NPROC counts each user's processes, which with one id is all of them. */
    if ((limits & LIMIT_PIDS) && !hierarchies_have(hierarchies, CONTROLLER_PIDS) &&
        provider->has_users)
        unkept = "pids";
    if ((limits & LIMIT_CPU) && !hierarchies_have(hierarchies, CONTROLLER_CPU))
        unkept = "cpu";
    if ((limits & LIMIT_MEMORY) && !hierarchies_have(hierarchies, CONTROLLER_MEMORY))
        unkept = "memory";
    return !unkept ||
           fail(error, ERROR_UNSUPPORTED,
                "the %s limit cannot be enforced, as hutchd has no cgroup for it; `hutch "
                "doctor` says how to get one, and `--limits best-effort` does without",
                unkept);
}

static bool check_gpu(Provider *provider, const GpuWish *wish, GError **error)
{
    return gpus_check(((Native *)provider)->gpus, wish, error);
}

static char *const *environment(Provider *provider, NetworkMode network)
{
    const Host *host = &((const Native *)provider)->host;
    return network == NETWORK_INTERNET ? host->online_environment : host->environment;
}

/* An errno from deep in a boot tells a user little, where a check can name the cause. */
static void explain(Native *native, GError **error)
{
    ErrorKind kind = error && *error ? error_kind(*error) : ERROR_INVALID;
    if (kind != ERROR_INTERNAL && kind != ERROR_UNSUPPORTED)
        return;
    g_autoptr(GArray) checks = doctor_examine(native, false);
    for (unsigned i = 0; i < checks->len; i++) {
        const Check *check = &g_array_index(checks, Check, i);
        if (check->status != CHECK_FAILED)
            continue;
        g_autoptr(GError) effect = g_steal_pointer(error);
        error_set(error, store_is_full(native->store) ? ERROR_DISK_FULL : ERROR_UNSUPPORTED,
                  "%s\n%s: %s\nfix: %s", effect->message, check->name, check->detail, check->fix);
        return;
    }
}

static Machine *create(Provider *provider, const MachineSpec *spec, G_GNUC_UNUSED Wait wait,
                       GError **error)
{
    Native *native = (Native *)provider;
    Machine *machine = spec->memory ? NULL : spares_take(native->spares, spec);
    if (!machine && !(machine = machine_create(native, spec, error)))
        explain(native, error);
    return machine;
}

static void sweep(Provider *provider, GHashTable *kept)
{
    Native *native = (Native *)provider;
    auto_dir *dir = dir_open(native->folder, ".");
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (g_hash_table_contains(kept, entry->d_name))
            continue;
        Machine *machine = machine_adopt(provider, entry->d_name, NULL);
        if (machine)
            machine_discard(machine);
    }
    if (g_hash_table_size(kept) == 0)
        runtime_sweep(native);
}

static void idle(Provider *provider)
{
    spares_drop(((Native *)provider)->spares);
    trash_empty(((Native *)provider)->trash);
}

static bool measure(Provider *provider, uint64_t *size, GError **error)
{
    const Native *native = (const Native *)provider;
    TreeOrder order = {(char *[]){MACHINES_FOLDER "/.", NULL}};
    if (!launcher_tree(native->store->launcher, ORDER_MEASURE, &order, size, error))
        return false;
    *size += disks_size_unmounted(native);
    return true;
}

static void native_close(Provider *provider)
{
    Native *native = (Native *)provider;
    spares_free(native->spares);
    gpus_free(native->gpus);
    trash_free(native->trash);
    uplink_free(native->uplink);
    host_clear(&native->host);
    fd_close(&native->folder);
    fd_close(&native->disks);
    g_free(native->runtime_layer);
    g_free(native->skeleton_layer);
    g_free(native);
}

static const Provider calls = {
    .name = "native",
    .diagnose = diagnose,
    .check_limits = check_limits,
    .check_gpu = check_gpu,
    .check_containers = containers_check,
    .enforcers = machine_enforcers,
    .environment = environment,
    .create = create,
    .adopt = machine_adopt,
    .sweep = sweep,
    .idle = idle,
    .measure = measure,
    .close = native_close,
    .start = machine_start,
    .freeze = machine_freeze,
    .go_offline = machine_go_offline,
    .kill = machine_kill,
    .stop = machine_stop,
    .destroy = machine_destroy,
    .release = machine_release,
    .connect = machine_connect,
    .exit_fd = machine_exit_fd,
    .count = machine_count,
    .gpu = machine_gpu,
    .written = machine_written,
    .capture = machine_capture,
    .check_memory = memory_check,
    .save_memory = machine_save_memory,
};

Provider *native_open(const Config *config, Store *store, const GArray *hierarchies,
                      Watcher *watcher, GError **error)
{
    const IdRange *ids = launcher_ids(store->launcher);
    Native *native = g_new(Native, 1);
    *native =
        (Native){calls, store, hierarchies,
                 launcher_open_folder(store->launcher, MACHINES_FOLDER, error), host_survey(ids)};
    native->provider.has_users = ids->count > 0;
    native->uplink = uplink_new(store->launcher, watcher, native->host.proxies);
    native->trash = trash_new(store->launcher, watcher);
    native->gpus = gpus_new(store->launcher, config->sandbox.gpus);
    native->spares = spares_new(native, watcher, (unsigned)config->sandbox.spares);
    native->disks =
        native->folder >= 0 ? launcher_open_folder(store->launcher, DISKS_FOLDER, error) : -1;
    if (native->disks >= 0 && runtime_install(native, error))
        return &native->provider;
    native_close(&native->provider);
    return NULL;
}

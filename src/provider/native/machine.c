#include "provider/native/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "base/paths.h"
#include "provider/native/containers.h"
#include "provider/native/disk.h"
#include "provider/native/gpus.h"
#include "provider/native/memory.h"
#include "wire/channel.h"
#include "wire/fd.h"

#define GPU_LINK "gpu" /* in its folder; the target names the GPU of its last start */

enum {
    EXIT_PATIENCE_MS = 60000
};

static const uint64_t SHARED_MEMORY_UNLIMITED = 1ULL << 30;

typedef struct {
    Machine machine;
    Native *native;
    char *folder; /* in the home */
    int init;     /* the pidfd of its PID 1, or -1 while it is stopped */
    Cgroup cgroup;
    bool may_be_frozen;
} NativeMachine;

static NativeMachine *machine_new(Native *native, char *handle)
{
    NativeMachine *self = g_new(NativeMachine, 1);
    *self = (NativeMachine){
        {&native->provider, handle}, native, g_strconcat(MACHINES_FOLDER "/", handle, NULL), -1};
    return self;
}

void machine_release(Machine *machine)
{
    NativeMachine *self = (NativeMachine *)machine;
    fd_close(&self->init);
    g_free(self->folder);
    g_free(machine->handle);
    g_free(self);
}

static Enforcer enforcer(const NativeMachine *self, bool runs, Controller controller,
                         Enforcer otherwise)
{
    bool has = runs ? self->cgroup.of[controller] != NULL
                    : hierarchies_have(self->native->hierarchies, controller);
    return has ? ENFORCER_CGROUP : otherwise;
}

Enforcers machine_enforcers(Machine *machine, bool runs, const MachineSpec *spec)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    const Resources *limits = &spec->resources;
    Enforcers by = {ENFORCER_NONE};
    if (limits->cpu > 0)
        by.cpu = enforcer(self, runs, CONTROLLER_CPU,
                          spec->best_effort ? ENFORCER_AFFINITY : ENFORCER_NONE);
    if (limits->memory)
        by.memory = enforcer(self, runs, CONTROLLER_MEMORY,
                             spec->best_effort ? ENFORCER_WATCHDOG : ENFORCER_NONE);
    if (limits->pids)
        by.pids = enforcer(self, runs, CONTROLLER_PIDS, ENFORCER_RLIMIT);
    if (limits->disk)
        by.disk =
            disk_exists(self->native, machine->handle) ? ENFORCER_FILESYSTEM : ENFORCER_POLLING;
    return by;
}

static char **list_layers(const Native *native, const MachineSpec *spec, const GpuLease *lease)
{
    g_autoptr(GStrvBuilder) layers = g_strv_builder_new();
    g_strv_builder_add(layers, native->runtime_layer);
    if (lease->layer)
        g_strv_builder_add(layers, lease->layer);
    layer_list_folders(spec->layer, layers);
    if (spec->host_programs)
        g_strv_builder_add(layers, native->skeleton_layer);
    return g_strv_builder_end(layers);
}

/* The home holds hutchd's socket and every other sandbox, so no mount may show it. */
static void cover_home(GStrvBuilder *covers, const char *home, const char *source,
                       const char *destination)
{
    if (!path_is_within(home, source))
        return;
    g_autofree char *place = g_build_filename(destination, home + strlen(source), NULL);
    g_strv_builder_add(covers, place);
}

static void list_mounts(const Native *native, const MachineSpec *spec, BootOrder *order)
{
    g_autoptr(GStrvBuilder) mounts = g_strv_builder_new();
    g_autoptr(GStrvBuilder) covers = g_strv_builder_new();
    for (unsigned i = 0; spec->mounts && i < spec->mounts->len; i++) {
        const Mount *mount = &g_array_index(spec->mounts, Mount, i);
        g_strv_builder_add_many(mounts, mount->source, mount->destination,
                                mount->read_only ? "ro" : "rw", NULL);
        cover_home(covers, native->store->home, mount->source, mount->destination);
    }
    order->system_paths = spec->host_programs ? native->host.system_paths : NULL;
    for (char **path = order->system_paths; path && *path; path++)
        cover_home(covers, native->store->home, *path, *path);
    order->mounts = g_strv_builder_end(mounts);
    order->covers = g_strv_builder_end(covers);
}

static bool lease_gpu(const NativeMachine *self, const GpuWish *wish, GpuLease *lease,
                      GError **error)
{
    if (wish->need != GPU_WANTED)
        return true;
    if (!gpus_lease(self->native->gpus, wish, lease, error))
        return false;
    const Gpu *gpu = lease->gpu;
    g_autofree char *name = g_strdup_printf("%u: %s (%s)", gpu->index, gpu->name, gpu->uuid);
    g_autofree char *link = g_strconcat(self->machine.handle, "/" GPU_LINK, NULL);
    unlinkat(self->native->folder, link, 0);
    return symlinkat(name, self->native->folder, link) == 0 ||
           fail_errno(error, "cannot record the sandbox's GPU");
}

char *machine_gpu(Machine *machine)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    g_autofree char *link =
        g_build_filename(self->native->store->home, self->folder, GPU_LINK, NULL);
    return g_file_read_link(link, NULL);
}

static int boot(NativeMachine *self, const MachineSpec *spec, GpuLease *lease, int *tap,
                GError **error)
{
    const Resources *limits = &spec->resources;
    Enforcers enforcers = machine_enforcers(&self->machine, true, spec);
    g_auto(GStrv) layers = list_layers(self->native, spec, lease);
    g_auto(GStrv) v1 = cgroup_folders(&self->cgroup, false);
    g_auto(GStrv) v2 = cgroup_folders(&self->cgroup, true);
    g_auto(GStrv) delegated =
        spec->policy.containers ? cgroup_delegated_mounts(&self->cgroup) : NULL;
    BootOrder order = {
        .folder = self->folder,
        .layers = layers,
        .devices = lease->devices,
        .driver_files = lease->driver_files,
        .cgroups_v1 = v1,
        .cgroup_v2 = *v2,
        .containers = spec->policy.containers,
        .delegated_cgroups = delegated,
        .tap = limits->network.mode != NETWORK_OFFLINE,
        .pids = (uint32_t)limits->pids,
        .pinned_cpus = enforcers.cpu == ENFORCER_AFFINITY ? (uint32_t)(limits->cpu + 0.999) : 0,
        .watched_memory = enforcers.memory == ENFORCER_WATCHDOG ? limits->memory : 0,
        /* No kill frees what is in /dev/shm, so it must not be able to take all. */
        .shared_memory = limits->memory ? limits->memory / 2 : SHARED_MEMORY_UNLIMITED,
    };
    list_mounts(self->native, spec, &order);
    int init = spec->memory
                   ? memory_restore(self->native, spec->memory, &order, tap, error)
                   : launcher_boot(self->native->store->launcher, &order, lease->lock, tap, error);
    g_strfreev(order.mounts);
    g_strfreev(order.covers);
    return init;
}

bool machine_start(Machine *machine, const MachineSpec *spec, GError **error)
{
    NativeMachine *self = (NativeMachine *)machine;
    const Resources *wanted = &spec->resources;
    Limits limits = {wanted->cpu, wanted->memory, wanted->pids};
    auto_fd tap = -1;
    g_auto(GpuLease) lease = NO_GPU_LEASE;
    if (host_check_memory(error) && disk_mount(self->native, machine->handle, error) &&
        lease_gpu(self, &wanted->gpu, &lease, error) &&
        cgroup_create(&self->cgroup, self->native->hierarchies, machine->handle, &limits, error) &&
        (!spec->policy.containers ||
         containers_prepare(self->native, self->folder, &self->cgroup, spec, error)) &&
        (self->init = boot(self, spec, &lease, &tap, error)) >= 0 &&
        (tap < 0 || uplink_attach(self->native->uplink, machine->handle, &wanted->network,
                                  self->init, tap, error)))
        return true;
    /* CRIU outlives a worker that is killed, and would keep what it has restored from ending. */
    if (spec->memory && self->cgroup.of[CONTROLLER_FREEZER])
        cgroup_kill(&self->cgroup);
    if (self->init < 0)
        self->init = launcher_find_init(self->native->store->launcher, self->folder);
    machine_stop(machine, false, NULL);
    return false;
}

Machine *machine_create(Native *native, const MachineSpec *spec, GError **error)
{
    Machine *machine = &machine_new(native, id_new())->machine;
    const IdRange *ids = launcher_ids(native->store->launcher);
    /* The folder comes first and goes last: by it, a later hutchd finds all the rest. */
    bool made = (mkdirat(native->folder, machine->handle, 0700) == 0 &&
                 fchownat(native->folder, machine->handle, ids->uid.root, ids->gid.root, 0) == 0) ||
                fail_errno(error, "cannot make a folder for the sandbox");
    if (made && disk_create(native, machine->handle, spec, error) &&
        machine_start(machine, spec, error))
        return machine;
    /* On a host with no user namespaces, the launcher could not remove even an empty one. */
    disk_remove(native, machine->handle);
    unlinkat(native->folder, machine->handle, AT_REMOVEDIR);
    machine_discard(machine);
    return NULL;
}

Machine *machine_adopt(Provider *provider, const char *handle, const MachineSpec *spec)
{
    Native *native = (Native *)provider;
    if (faccessat(native->folder, handle, F_OK, 0) < 0)
        return NULL;
    NativeMachine *self = machine_new(native, g_strdup(handle));
    self->may_be_frozen = true;
    cgroup_find(&self->cgroup, native->hierarchies, handle);
    g_autoptr(GError) error = NULL;
    if (disk_is_in_use(native, handle) && !disk_mount(native, handle, &error))
        g_warning("%s", error->message);
    g_clear_error(&error);
    self->init = launcher_find_init(self->native->store->launcher, self->folder);
    if (self->init < 0)
        machine_stop(&self->machine, false, NULL);
    else if (spec && spec->resources.network.mode != NETWORK_OFFLINE &&
             !uplink_attach(native->uplink, handle, &spec->resources.network, self->init, -1,
                            &error))
        g_warning("an adopted sandbox has no network: %s", error->message);
    return &self->machine;
}

/* With no freezer, PID 1 sends signals. A workload can tell, and one that plans for it can run on.
 */
static bool freeze_by_signal(Machine *machine, bool frozen, Wait wait, GError **error)
{
    auto_channel guest = {.fd = machine_connect(machine, wait), .wait = wait};
    auto_buffer request = {0};
    record_put(&request, REQUEST_FREEZE, process_request_members,
               &(ProcessRequest){.first = frozen});
    Frame answer;
    return (guest.fd >= 0 && channel_send(&guest, &request) && channel_receive(&guest, &answer) &&
            (answer.type == MESSAGE_OK || fail_with(EPROTO))) ||
           fail_errno(error, "cannot %s the sandbox", frozen ? "freeze" : "thaw");
}

bool machine_freeze(Machine *machine, bool frozen, Wait wait, GError **error)
{
    NativeMachine *self = (NativeMachine *)machine;
    self->may_be_frozen = true;
    return self->cgroup.of[CONTROLLER_FREEZER] ? cgroup_freeze(&self->cgroup, frozen, wait, error)
                                               : freeze_by_signal(machine, frozen, wait, error);
}

bool machine_go_offline(Machine *machine, GError **error)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    return !uplink_detach(self->native->uplink, machine->handle) ||
           launcher_order(self->native->store->launcher, ORDER_DROP_TAP, self->init, NULL, error);
}

void machine_kill(Machine *machine)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    /* The kernel ends the rest of a PID namespace with its first, once they are thawed. */
    if (self->init >= 0 && pidfd_send_signal(self->init, SIGKILL, NULL, 0) == 0 &&
        self->may_be_frozen && self->cgroup.of[CONTROLLER_FREEZER])
        cgroup_freeze(&self->cgroup, false, WAIT_FOREVER, NULL);
}

bool machine_stop(Machine *machine, bool durably, GError **error)
{
    NativeMachine *self = (NativeMachine *)machine;
    uplink_detach(self->native->uplink, machine->handle);
    machine_kill(machine);
    if (self->init >= 0 &&
        !wait_for(wait_at_most(WAIT_FOREVER, EXIT_PATIENCE_MS), self->init, POLLIN))
        return fail_errno(error, "a process of the sandbox is stuck in the kernel");
    fd_close(&self->init);
    cgroup_remove(&self->cgroup, self->native->store->launcher);
    if (!disk_unmount(self->native, machine->handle, durably, error))
        return false;
    return !durably || syncfs(self->native->folder) == 0 ||
           fail_errno(error, "cannot write the sandbox's files to disk");
}

void machine_destroy(Machine *machine, bool promptly)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    g_autoptr(GError) error = NULL;
    if (!machine_stop(machine, false, &error)) {
        g_warning("%s is left for the next hutchd to remove: %s", self->folder, error->message);
        return;
    }
    disk_remove(self->native, machine->handle);
    trash_add(self->native->trash, self->folder, promptly);
}

void machine_discard(Machine *machine)
{
    machine_destroy(machine, true);
    machine_release(machine);
}

int machine_connect(Machine *machine, Wait wait)
{
    g_autofree char *path = g_strconcat(machine->handle, "/" GUEST_SOCKET, NULL);
    return socket_connect_at(((const NativeMachine *)machine)->native->folder, path, wait);
}

int machine_exit_fd(Machine *machine)
{
    return ((const NativeMachine *)machine)->init;
}

int64_t machine_count(Machine *machine, Counter counter)
{
    return cgroup_count(&((const NativeMachine *)machine)->cgroup, counter);
}

bool machine_written(Machine *machine, uint64_t *size, GError **error)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    /* A guest can write beside its upper folder too. */
    TreeOrder order = {(char *[]){self->folder, NULL}};
    if (!launcher_tree(self->native->store->launcher, ORDER_MEASURE, &order, size, error))
        return false;
    *size += disk_size_unmounted(self->native, machine->handle);
    return true;
}

bool machine_capture(Machine *machine, Draft *draft, bool last, GError **error)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    if (!disk_mount(self->native, machine->handle, error))
        return false;
    g_auto(GStrv) trees = containers_and_upper(self->native, self->folder);
    TreeOrder order = {trees, draft->folder};
    bool copied = launcher_tree(self->native->store->launcher, last ? ORDER_MOVE : ORDER_COPY,
                                &order, &draft->size, error);
    if (self->init < 0)
        disk_unmount(self->native, machine->handle, false, NULL);
    return copied;
}

bool machine_save_memory(Machine *machine, const Layer *tools, Draft *draft, GError **error)
{
    const NativeMachine *self = (const NativeMachine *)machine;
    return memory_save(self->native, (Frozen){self->folder, self->init, &self->cgroup}, tools,
                       draft, error);
}

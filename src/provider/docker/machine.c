#include "provider/docker/machine.h"

#include <errno.h>
#include <fcntl.h>

#include "base/lock.h"
#include "base/text.h"
#include "engine/orders.h"
#include "provider/docker/boot.h"
#include "provider/docker/plan.h"
#include "provider/docker/usage.h"
#include "wire/fd.h"

enum {
    BOOT_PATIENCE_MS = 30000,
    ATTEMPTS_PER_INSPECTION = 100,
    ATTEMPT_PAUSE_MS = 2,
    BACKLOG_PATIENCE_MS = 1000,
};

typedef struct {
    Machine machine;
    Container container;
    /* A connection that asks nothing. It ends with the guest, whatever becomes of the engine. */
    int lifeline;
    Usage usage;
    GMutex mutex; /* for `socket` */
    int socket;   /* its inode, which serves on when the workload removes or replaces the name */
} DockerMachine;

static void detach(DockerMachine *self)
{
    fd_close(&self->lifeline);
    usage_clear(&self->usage);
    HOLD(&self->mutex);
    fd_close(&self->socket);
}

/* The folder is the container's mount point, so only the last name is the workload's to change. */
static bool attach(DockerMachine *self)
{
    const Container *container = &self->container;
    g_autofree char *path =
        g_build_filename(container->folder, CONTAINER_RUN_FOLDER, GUEST_SOCKET, NULL);
    auto_fd socket = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    self->lifeline = socket_connect_inode(socket, wait_at_most(WAIT_FOREVER, BACKLOG_PATIENCE_MS));
    if (self->lifeline < 0)
        return false;
    usage_find(&self->usage, self->lifeline, container->reference);
    HOLD(&self->mutex);
    self->socket = fd_steal(&socket);
    return true;
}

Machine *docker_machine_open(Provider *provider, const char *home, char *handle,
                             const MachineSpec *spec)
{
    DockerMachine *self = g_new(DockerMachine, 1);
    *self = (DockerMachine){{provider, handle}, .lifeline = -1, .socket = -1};
    container_open(&self->container, home, handle);
    /* One whose start was interrupted before it went offline counts as stopped. */
    if (self->container.reference &&
        (self->container.is_cut_off || spec->resources.network.mode != NETWORK_OFFLINE))
        attach(self);
    return &self->machine;
}

static void release(Machine *machine)
{
    DockerMachine *self = (DockerMachine *)machine;
    detach(self);
    container_clear(&self->container);
    g_free(machine->handle);
    g_free(self);
}

static bool check_running(Container *container, GError **error)
{
    json_auto_t *description = container_inspect(container, error);
    const json_t *state = json_object_get(description, "State");
    return description &&
           (json_is_true(json_object_get(state, "Running")) ||
            fail(error, ERROR_GUEST, "the container ended as it started, with status %d",
                 (int)json_integer_value(json_object_get(state, "ExitCode"))));
}

static bool await_guest(DockerMachine *self, GError **error)
{
    Wait patience = wait_at_most(WAIT_FOREVER, BOOT_PATIENCE_MS);
    for (unsigned attempt = 1; !attach(self); attempt++) {
        if (attempt % ATTEMPTS_PER_INSPECTION == 0 && !check_running(&self->container, error))
            return false;
        if (!wait_sleep(patience, ATTEMPT_PAUSE_MS))
            return fail(error, ERROR_UNSUPPORTED,
                        "the container runs, but its socket does not answer in %s; the engine must "
                        "share this machine's kernel and files",
                        self->container.folder);
    }
    return true;
}

static bool start(Machine *machine, const MachineSpec *spec, GError **error)
{
    DockerMachine *self = (DockerMachine *)machine;
    Container *container = &self->container;
    text_replace(&container->socket, details_of(spec).socket);
    if (g_mkdir_with_parents(container->folder, 0700) < 0)
        return fail_errno(error, "cannot make %s", container->folder);
    if (boot_container(container, spec, error) && await_guest(self, error))
        return true;
    container_stop(container, NULL);
    return false;
}

/* The engine's unmounting of the root puts its files on disk. */
static bool stop(Machine *machine, G_GNUC_UNUSED bool durably, GError **error)
{
    DockerMachine *self = (DockerMachine *)machine;
    detach(self);
    return container_stop(&self->container, error);
}

static bool freeze(Machine *machine, bool frozen, G_GNUC_UNUSED Wait wait, GError **error)
{
    return container_pause(&((DockerMachine *)machine)->container, frozen, error);
}

/* One that is stopped loses its network at its next start. */
static bool go_offline(Machine *machine, GError **error)
{
    DockerMachine *self = (DockerMachine *)machine;
    return self->lifeline < 0 || container_disconnect(&self->container, error);
}

/* An engine has no kill that does not wait, and `destroy` follows at once. */
static void leave_to_destroy(G_GNUC_UNUSED Machine *machine)
{
}

static int connect_to_guest(Machine *machine, Wait wait)
{
    DockerMachine *self = (DockerMachine *)machine;
    g_mutex_lock(&self->mutex);
    auto_fd socket = fcntl(self->socket, F_DUPFD_CLOEXEC, 0);
    g_mutex_unlock(&self->mutex);
    if (socket < 0 && errno == EBADF)
        errno = ECONNREFUSED;
    return socket < 0 ? -1 : socket_connect_inode(socket, wait);
}

static int exit_fd(Machine *machine)
{
    return ((const DockerMachine *)machine)->lifeline;
}

static Enforcers enforcers(Machine *machine, G_GNUC_UNUSED bool runs,
                           G_GNUC_UNUSED const MachineSpec *spec)
{
    const Limits *kept = &((const DockerMachine *)machine)->container.limits;
    return (Enforcers){kept->cpu > 0 ? ENFORCER_CGROUP : ENFORCER_NONE,
                       kept->memory ? ENFORCER_CGROUP : ENFORCER_NONE,
                       kept->pids ? ENFORCER_CGROUP : ENFORCER_NONE};
}

static int64_t count(Machine *machine, Counter counter)
{
    return cgroup_count(&((const DockerMachine *)machine)->usage.cgroup, counter);
}

void docker_machine_calls(Provider *provider)
{
    provider->start = start;
    provider->freeze = freeze;
    provider->go_offline = go_offline;
    provider->kill = leave_to_destroy;
    provider->stop = stop;
    provider->release = release;
    provider->connect = connect_to_guest;
    provider->exit_fd = exit_fd;
    provider->enforcers = enforcers;
    provider->count = count;
}

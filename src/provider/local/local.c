#include "provider/local/local.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "tree/tree.h"
#include "wire/fd.h"
#include "wire/landlock.h"

#define LOCAL_FOLDER "local" /* in the home; each machine has a folder there for its socket */

enum {
    EXIT_PATIENCE_MS = 60000
};

typedef struct {
    Provider provider;
    Launcher *launcher;
    int folder;
    mode_t mask;
    char **environment;
} Local;

typedef struct {
    Machine machine;
    char *folder;
    int keeper; /* the pidfd of the process that ends last, or -1 while it is stopped */
} LocalMachine;

static const Local *local_of(const Machine *machine)
{
    return (const Local *)machine->provider;
}

static bool plan(Provider *provider, const Wish *wish, Plan *plan, G_GNUC_UNUSED Wait wait,
                 GError **error)
{
    if (wish->image)
        return provider_lacks(provider, "images", error);
    if (wish->mounts && wish->mounts->len && !wish->fenced)
        return provider_lacks(provider, "mounts, as its commands see the host's files already",
                              error);
    if (!provider_check_unconfined(provider, wish->resources, error))
        return false;
    plan->user = g_strdup(g_get_user_name());
    plan->workdir = g_strdup(g_get_home_dir());
    /* The user's own shell is for terminals: it may be one that does not speak sh. */
    plan->shell = g_find_program_in_path("bash");
    return true;
}

static char *const *environment(Provider *provider, G_GNUC_UNUSED NetworkMode network)
{
    return ((const Local *)provider)->environment;
}

static Machine *machine_new(Provider *provider, char *handle)
{
    LocalMachine machine = {{provider, handle}, g_strconcat(LOCAL_FOLDER "/", handle, NULL), -1};
    return g_memdup2(&machine, sizeof machine);
}

static void release(Machine *machine)
{
    LocalMachine *self = (LocalMachine *)machine;
    fd_close(&self->keeper);
    g_free(self->folder);
    g_free(machine->handle);
    g_free(self);
}

static char **compose_argv(const MachineSpec *spec)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, "hutch-guest");
    for (unsigned i = 0; spec->fenced && i < spec->mounts->len; i++) {
        const Mount *mount = &g_array_index(spec->mounts, Mount, i);
        g_strv_builder_add_many(argv, mount->read_only ? "--fence-read" : "--fence-write",
                                mount->source, NULL);
    }
    g_strv_builder_add_many(argv, "0", "0", NULL);
    return g_strv_builder_end(argv);
}

static bool start(Machine *machine, const MachineSpec *spec, GError **error)
{
    LocalMachine *self = (LocalMachine *)machine;
    const Local *local = local_of(machine);
    if (spec->fenced && (!spec->mounts || !spec->mounts->len))
        return fail(error, ERROR_INTERNAL, "the fence has no folders");
    if (spec->fenced && !has_landlock())
        return fail(
            error, ERROR_UNSUPPORTED,
            "a non-admin's files on the host need Landlock, which this kernel lacks or has turned off; "
            "`hutch doctor` says how to get it, and the runtime \"sandbox\" does without");
    if (!tree_remove(local->folder, machine->handle) ||
        mkdirat(local->folder, machine->handle, 0700) < 0)
        return fail_errno(error, "cannot make a folder for the sandbox");
    g_auto(GStrv) argv = compose_argv(spec);
    LocalOrder order = {self->folder, argv, local->mask};
    return (self->keeper = launcher_start_local(local->launcher, &order, error)) >= 0;
}

static void doom(Machine *machine)
{
    int keeper = ((const LocalMachine *)machine)->keeper;
    /* A command may have stopped it. */
    if (keeper >= 0 && pidfd_send_signal(keeper, SIGTERM, NULL, 0) == 0)
        pidfd_send_signal(keeper, SIGCONT, NULL, 0);
}

static bool stop(Machine *machine, G_GNUC_UNUSED bool durably, GError **error)
{
    LocalMachine *self = (LocalMachine *)machine;
    doom(machine);
    if (self->keeper >= 0 &&
        !wait_for(wait_at_most(WAIT_FOREVER, EXIT_PATIENCE_MS), self->keeper, POLLIN))
        return fail_errno(error, "a process of the sandbox is stuck in the kernel");
    fd_close(&self->keeper);
    return true;
}

static void destroy(Machine *machine, G_GNUC_UNUSED bool promptly)
{
    g_autoptr(GError) error = NULL;
    if (stop(machine, false, &error))
        tree_remove(local_of(machine)->folder, machine->handle);
    else
        g_warning("%s is left for the next hutchd to remove: %s", machine->handle, error->message);
}

static void discard(Machine *machine)
{
    destroy(machine, true);
    release(machine);
}

static Machine *create(Provider *provider, const MachineSpec *spec, G_GNUC_UNUSED Wait wait,
                       GError **error)
{
    Machine *machine = machine_new(provider, id_new());
    if (start(machine, spec, error))
        return machine;
    discard(machine);
    return NULL;
}

static Machine *adopt(Provider *provider, const char *handle, G_GNUC_UNUSED const MachineSpec *spec)
{
    const Local *local = (const Local *)provider;
    if (faccessat(local->folder, handle, F_OK, 0) < 0)
        return NULL;
    LocalMachine *self = (LocalMachine *)machine_new(provider, g_strdup(handle));
    self->keeper = launcher_find_init(local->launcher, self->folder);
    return &self->machine;
}

static void sweep(Provider *provider, GHashTable *kept)
{
    auto_dir *dir = dir_open(((const Local *)provider)->folder, ".");
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        Machine *machine = g_hash_table_contains(kept, entry->d_name)
                               ? NULL
                               : adopt(provider, entry->d_name, NULL);
        if (machine)
            discard(machine);
    }
}

static int connect_guest(Machine *machine, Wait wait)
{
    g_autofree char *path = g_strconcat(machine->handle, "/" GUEST_SOCKET, NULL);
    return socket_connect_at(local_of(machine)->folder, path, wait);
}

static int exit_fd(Machine *machine)
{
    return ((const LocalMachine *)machine)->keeper;
}

static void local_close(Provider *provider)
{
    Local *local = (Local *)provider;
    fd_close(&local->folder);
    g_strfreev(local->environment);
    g_free(local);
}

static const Provider calls = {
    .name = "local",
    .is_host = true,
    .plan = plan,
    .environment = environment,
    .create = create,
    .adopt = adopt,
    .sweep = sweep,
    .close = local_close,
    .start = start,
    .kill = doom,
    .stop = stop,
    .destroy = destroy,
    .release = release,
    .connect = connect_guest,
    .exit_fd = exit_fd,
};

/* Without what describes the terminal and the folder that hutchd happened to be started in. */
static char **host_environment(void)
{
    static const char *const stale[] = {"TERM", "COLUMNS", "LINES", "PWD", "OLDPWD", "SHLVL", "_"};
    char **variables = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(stale); i++)
        variables = g_environ_unsetenv(variables, stale[i]);
    return variables;
}

Provider *local_open(Store *store, mode_t mask, GError **error)
{
    g_autofree char *path = g_build_filename(store->home, LOCAL_FOLDER, NULL);
    bool there = mkdir(path, 0700) == 0 || errno == EEXIST;
    int folder = there ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return fail_errno_null(error, "cannot make %s", path);
    Local local = {calls, store->launcher, folder, mask, host_environment()};
    return g_memdup2(&local, sizeof local);
}

/* A restore starts from a sandbox that has just booted in the usual way, and has run nothing: its
 * model. The copy takes over the model's folder, cgroups, overlay and mounts of the host, and runs
 * only once it has been found to be confined as the model was. */

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "launcher/boot.h"
#include "launcher/checkpoint.h"
#include "launcher/criu.h"
#include "launcher/mountinfo.h"
#include "launcher/network.h"
#include "launcher/proc.h"
#include "launcher/root.h"
#include "wire/fd.h"

#define STAGE CRIU_SCRATCH "/mounts/"

typedef struct {
    const Worker *worker;
    MemoryOrder order;
    GPtrArray *mounts; /* these two are the model's */
    char *confinement;
    int init, tap; /* these two are the copy's */
    bool admitted;
} Restore;

/* A guest can change none of this in its PID 1. */
static char *read_confinement(pid_t pid, GError **error)
{
    static const struct {
        char *(*read)(pid_t pid, const char *name, GError **error);
        const char *name;
    } facts[] = {
        {proc_read, "uid_map"},  {proc_read, "gid_map"},      {proc_read, "cgroup"},
        {proc_status, "Uid"},    {proc_status, "Gid"},        {proc_status, "Groups"},
        {proc_status, "CapBnd"}, {proc_status, "NoNewPrivs"}, {proc_status, "Seccomp"},
    };
    GString *all = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        g_autofree char *text = facts[i].read(pid, facts[i].name, error);
        if (!text)
            return g_string_free(all, true);
        g_string_append_printf(all, "%s\n", text);
    }
    return g_string_free(all, false);
}

/* A copy of each mount that CRIU cannot make, from inside the model. */
static bool take_mounts(Restore *restore, Criu *criu, GError **error)
{
    auto_fd own = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    auto_fd home = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (setns(restore->worker->taken, CLONE_NEWNS) < 0)
        return fail_errno(error, "cannot enter the sandbox's mounts");
    for (unsigned i = 0; i < restore->mounts->len; i++) {
        const Mounted *mounted = restore->mounts->pdata[i];
        bool is_root = g_str_equal(mounted->place, "/");
        if (!is_root && !mounted->from_host)
            continue;
        g_autofree char *key = criu_mount_key(mounted->place);
        char *stage = g_strconcat(STAGE, key, NULL);
        g_autofree char *option = is_root ? g_strconcat("--root=", stage, NULL)
                                          : g_strdup_printf("--external=mnt[%s]:%s", key, stage);
        g_strv_builder_add(criu->arguments, option);
        int tree = open_tree(AT_FDCWD, mounted->place,
                             OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
        if (!mounts_add(&criu->mounts, tree, stage, NULL))
            return fail_errno(error, "cannot take the mount at %s", mounted->place);
    }
    return (setns(own, CLONE_NEWNS) == 0 && fchdir(home) == 0) ||
           fail_errno(error, "cannot leave the sandbox's mounts");
}

static bool remove_in_folder(const Restore *restore, const char *name)
{
    g_autofree char *path = g_build_filename(restore->order.folder, name, NULL);
    return unlink(path) == 0;
}

static bool replace_model(Restore *restore, Criu *criu, GError **error)
{
    int model = restore->worker->taken;
    pid_t pid = pid_of_pidfd(model, error);
    cpu_set_t cpus;
    if (pid < 0 || !(restore->mounts = mountinfo_read(pid, error)) ||
        !(restore->confinement = read_confinement(pid, error)) ||
        !take_mounts(restore, criu, error))
        return false;
    return (sched_getaffinity(pid, sizeof cpus, &cpus) == 0 &&
            sched_setaffinity(0, sizeof cpus, &cpus) == 0 &&
            pidfd_send_signal(model, SIGKILL, NULL, 0) == 0 &&
            wait_for(WAIT_FOREVER, model, POLLIN) && remove_in_folder(restore, INIT_LINK) &&
            remove_in_folder(restore, GUEST_SOCKET) &&
            remove_in_folder(restore, RUN_FOLDER "/" GUEST_SOCKET)) ||
           fail_errno(error, "cannot make way for the saved processes");
}

/* Its namespaces are made, and its sockets are yet to be. */
static bool furnish(Restore *restore, pid_t pid, GError **error)
{
    const Worker *worker = restore->worker;
    if ((restore->init = pidfd_open(pid, 0)) < 0)
        return fail_errno(error, "cannot find the restored sandbox");
    auto_fd sysctls = network_host_sysctls();
    return record_init(restore->order.folder, pid, error) &&
           network_enter(worker, restore->init, error) && network_raise_loopback(sysctls, error) &&
           (!restore->order.tap ||
            (restore->tap = network_make_tap(sysctls, worker->ids.gid.root, error)) >= 0);
}

/* All its processes are there, and none has run. */
static bool admit(Restore *restore, pid_t pid, GError **error)
{
    g_autoptr(GPtrArray) mounts = mountinfo_read(pid, error);
    g_autofree char *confinement = mounts ? read_confinement(pid, error) : NULL;
    if (!confinement || !mountinfo_compare(restore->mounts, mounts, error))
        return false;
    if (!g_str_equal(confinement, restore->confinement))
        return fail(error, ERROR_UNSUPPORTED, "it would not be confined as a new sandbox is");
    auto_fd folder = open(restore->order.folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    restore->admitted = linkat(folder, RUN_FOLDER "/" GUEST_SOCKET, folder, GUEST_SOCKET, 0) == 0;
    return restore->admitted || fail_errno(error, "cannot reach the restored sandbox's socket");
}

static bool attend(void *context, pid_t pid, GError **error)
{
    Restore *restore = context;
    if (restore->init < 0 ? furnish(restore, pid, error) : admit(restore, pid, error))
        return true;
    /* At the last stage, CRIU would go on whatever its hook says. */
    pidfd_send_signal(restore->init, SIGKILL, NULL, 0);
    return false;
}

bool order_restore(const Worker *worker, GError **error)
{
    Restore restore = {worker, .init = -1, .tap = -1};
    if (!record_get(worker->order, memory_order_members, &restore.order))
        return fail_errno(error, "cannot take the order to restore");
    Criu criu = criu_new(&restore.order, true);
    criu.attend = attend;
    criu.context = &restore;
    g_strv_builder_add_many(criu.arguments, "--restore-detached", "--action-script=/hook", NULL);
    return replace_model(&restore, &criu, error) && criu_run(&criu, error) &&
           (restore.admitted || fail(error, ERROR_INTERNAL, "CRIU did not run its hook")) &&
           answer_done(worker->socket, restore.init, 0, error) &&
           (!restore.order.tap || answer_done(worker->socket, restore.tap, 0, error));
}

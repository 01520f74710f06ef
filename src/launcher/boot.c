#include "launcher/boot.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auth/owner.h"
#include "launcher/init.h"
#include "launcher/network.h"
#include "launcher/root.h"
#include "launcher/userns.h"
#include "tree/tree.h"
#include "wire/fd.h"

enum {
    NAMESPACES =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS
};

/* An ordinary user's worker moves into the outer namespace, where it may map all of the range. */
static bool take_ids(const Worker *worker, IdRange *ids, GError **error)
{
    *ids = worker->privileged ? worker->ids : (IdRange){{0, 1}, {0, 1}, worker->ids.count};
    return worker->privileged || setns(worker->userns, CLONE_NEWUSER) == 0 ||
           fail_errno(error, "cannot enter the launcher's user namespace");
}

static bool make_folder(int dir, const char *name, const IdRange *ids)
{
    if (mkdirat(dir, name, 0755) < 0)
        return errno == EEXIST;
    return ids->uid.root == 0 ||
           fchownat(dir, name, ids->uid.root, ids->gid.root, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A volatile overlay mounts again only with a new work folder, and the last guest wrote in run. */
static bool make_folders(const char *path, const IdRange *ids, GError **error)
{
    auto_fd folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && tree_remove(folder, INIT_LINK) && tree_remove(folder, GUEST_SOCKET) &&
            tree_remove(folder, WORK_FOLDER) && tree_remove(folder, RUN_FOLDER) &&
            make_folder(folder, UPPER_FOLDER, ids) && make_folder(folder, WORK_FOLDER, ids) &&
            make_folder(folder, RUN_FOLDER, ids)) ||
           fail_errno(error, "cannot make the sandbox's folders");
}

static bool open_cgroup_tasks(Init *init, GError **error)
{
    for (char **folder = init->order->cgroups_v1; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, "tasks", NULL);
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return fail_errno(error, "cannot open %s", path);
        g_array_append_val(init->cgroup_tasks, fd);
    }
    return true;
}

/* As fork(), into new namespaces and, unless it is empty, a v2 cgroup. */
static pid_t clone_sandbox(const char *cgroup_v2, int *pidfd, GError **error)
{
    auto_fd cgroup = *cgroup_v2 ? open(cgroup_v2, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    int child = -1;
    struct clone_args arguments = {
        .flags = NAMESPACES | CLONE_PIDFD | (*cgroup_v2 ? CLONE_INTO_CGROUP : 0),
        .pidfd = (uintptr_t)&child,
        .exit_signal = SIGCHLD,
        .cgroup = *cgroup_v2 ? (unsigned)cgroup : 0,
    };
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    *pidfd = child;
    if (pid < 0 && errno == ENOSPC)
        error_set(error, ERROR_EXHAUSTED,
                  "the host allows no more namespaces; raise the limits in /proc/sys/user");
    else if (pid < 0)
        error_set_errno(error, "cannot make the sandbox's namespaces");
    return pid;
}

static bool await_answer(int child, int *brought, GError **error)
{
    auto_buffer storage = {0};
    Frame frame;
    if (!packet_receive(child, &storage, &frame, brought))
        return fail(error, ERROR_EXHAUSTED, "the sandbox was killed while it started");
    return frame.type == ANSWER_DONE || fail_with_answer(frame.payload, error);
}

/* The first process says that it is confined, and then hangs up by its exec. */
static bool await_exec(int child, GError **error)
{
    auto_buffer storage = {0};
    Frame frame;
    return await_answer(child, NULL, error) && (!packet_receive(child, &storage, &frame, NULL) ||
                                                fail_with_answer(frame.payload, error));
}

bool record_init(const char *folder, pid_t pid, GError **error)
{
    g_autofree char *name = owner_of(&(Principal){pid}, error);
    g_autofree char *link = g_build_filename(folder, INIT_LINK, NULL);
    return name && (symlink(name, link) == 0 || fail_errno(error, "cannot write %s", link));
}

/* The network is set up from here while the first process mounts. */
static bool attend(const Init *init, pid_t pid, int pidfd, int child, const IdRange *ids,
                   GError **error)
{
    auto_fd tap = -1;
    g_autoptr(GError) own = NULL;
    auto_fd sysctls = -1;
    if (!userns_map(pid, ids, error) || !record_init(init->order->folder, pid, error))
        return false;
    send(child, "", 1, MSG_NOSIGNAL);
    if (!await_answer(child, &sysctls, error))
        return false;
    /* With containers, the first process has its network only once it is confined. */
    if ((!init->order->containers || wait_for(WAIT_FOREVER, child, POLLIN)) &&
        network_enter(init->worker, pidfd, &own) && network_raise_loopback(sysctls, &own) &&
        init->order->tap)
        tap = network_make_tap(sysctls, ids->gid.root, &own);
    /* If the first process has failed, that is the cause of our own failure too. */
    if (!await_exec(child, error))
        return false;
    if (own)
        return fail(error, error_kind(own), "%s", own->message);
    return answer_done(init->worker->socket, pidfd, 0, error) &&
           (!init->order->tap || answer_done(init->worker->socket, tap, 0, error));
}

bool order_boot(const Worker *worker, GError **error)
{
    BootOrder order;
    IdRange ids;
    Init init = {worker, &order, mounts_new(), g_array_new(false, false, sizeof(int))};
    int ends[2];
    if (!record_get(worker->order, boot_order_members, &order) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot take the order to boot");
    if (!open_cgroup_tasks(&init, error) || !take_ids(worker, &ids, error) ||
        (worker->privileged && !mounts_add_users(&init.users, worker, order.mounts, error)) ||
        !make_folders(order.folder, &ids, error))
        return false;

    auto_fd pidfd = -1;
    pid_t pid = clone_sandbox(order.cgroup_v2, &pidfd, error);
    close(ends[pid == 0 ? 0 : 1]);
    init.parent = ends[1];
    if (pid == 0)
        init_run(&init);
    if (pid < 0)
        return false;
    if (attend(&init, pid, pidfd, ends[0], &ids, error))
        return true;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return false;
}

bool order_probe(const Worker *worker, GError **error)
{
    IdRange ids;
    auto_fd pidfd = -1;
    pid_t pid = take_ids(worker, &ids, error) ? clone_sandbox("", &pidfd, error) : -1;
    /* AppArmor may grant the namespaces, and then deny every capability in them. */
    if (pid == 0)
        _exit(sethostname("probe", 1) == 0 ? 0 : errno);
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return false;
    if (status != 0)
        return fail(error, ERROR_UNSUPPORTED, "a new user namespace gives no capabilities: %s",
                    g_strerror(WEXITSTATUS(status)));
    return answer_done(worker->socket, -1, 0, error);
}

#include "launcher/init.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/confine.h"
#include "launcher/nesting.h"
#include "launcher/root.h"
#include "wire/fd.h"
#include "wire/protocol.h"

/* Joining by itself takes a process microseconds; being moved takes it milliseconds. */
static bool join_cgroups(const Init *init, GError **error)
{
    for (unsigned i = 0; i < init->cgroup_tasks->len; i++)
        if (write(g_array_index(init->cgroup_tasks, int, i), "0", 1) < 0)
            return fail_errno(error, "cannot join the cgroup %s", init->order->cgroups_v1[i]);
    return unshare(CLONE_NEWCGROUP) == 0 || fail_errno(error, "cannot make a cgroup namespace");
}

static bool detach_from_host(const Init *init, GError **error)
{
    /* This comes before all else: a failure would be lost if the byte were left unread. */
    char mapped;
    if (read(init->parent, &mapped, 1) != 1)
        return fail(error, ERROR_INTERNAL, "no ids were mapped");
    return (setsid() >= 0 && sethostname(GUEST_HOSTNAME, strlen(GUEST_HOSTNAME)) == 0 &&
            setdomainname("", 0) == 0) ||
           fail_errno(error, "cannot name the sandbox's host");
}

static bool lend_sysctls(const Init *init, int *proc, GError **error)
{
    *proc = root_new_proc();
    auto_fd sysctls = *proc >= 0 ? openat(*proc, "sys", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return sysctls >= 0 ? answer_done(init->parent, sysctls, 0, error)
                        : fail_errno(error, "cannot mount /proc");
}

/* The socket is bound inside, as a memory restore needs. A guest may replace that name, so hutchd
 * gets a second one that is out of its reach; and may give the file away, so anyone may write it.
 */
static int listen_for_hutchd(int folder, GError **error)
{
    auto_fd listener = socket_listen(GUEST_RUN_FOLDER "/" GUEST_SOCKET);
    if (listener < 0 || chmod(GUEST_RUN_FOLDER "/" GUEST_SOCKET, 0666) < 0 ||
        linkat(folder, RUN_FOLDER "/" GUEST_SOCKET, folder, GUEST_SOCKET, 0) < 0) {
        error_set_errno(error, "cannot make the sandbox's socket");
        return -1;
    }
    return fd_steal(&listener);
}

static bool arrange_descriptors(int listener, GError **error)
{
    auto_fd null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return (null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
            dup2(null, STDERR_FILENO) >= 0 && dup2(listener, GUEST_LISTENER_FD) >= 0 &&
            close_range(GUEST_LISTENER_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0) ||
           fail_errno(error, "cannot arrange the sandbox's descriptors");
}

/* PID 1 never touches it, and passes it to no child. Its number is that of the launcher's own lock.
 */
static bool keep_lock(int lock, GError **error)
{
    return lock < 0 || dup2(lock, GUEST_LISTENER_FD + 1) >= 0 ||
           fail_errno(error, "cannot keep the sandbox's lock");
}

static bool become_guest(Init *init, GError **error)
{
    const BootOrder *order = init->order;
    int proc = -1;
    if (!detach_from_host(init, error) || !lend_sysctls(init, &proc, error) ||
        !join_cgroups(init, error))
        return false;
    /* Opened here, it belongs to this mount namespace, as an overlay's folders must. */
    auto_fd folder = open(order->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return fail_errno(error, "cannot open %s", order->folder);
    Mounts cgroups;
    if ((order->containers && !nesting_gather(order, folder, &init->users, &cgroups, error)) ||
        !root_enter(init->worker, order, folder, proc, &init->users, error))
        return false;
    auto_fd listener = listen_for_hutchd(folder, error);
    g_autofree char *pids = g_strdup_printf("%u", order->pids);
    g_autofree char *memory = g_strdup_printf("%" PRIu64, order->watched_memory);
    if (listener < 0 || !arrange_descriptors(listener, error) ||
        !keep_lock(init->worker->taken, error) ||
        (order->containers && !nesting_enter(init->worker, order, &cgroups, error)) ||
        !confine(init->worker, order, !init->users.writes_as_host_root, error) ||
        !answer_done(init->parent, -1, 0, error))
        return false;
    execve(GUEST_PROGRAM, (char *[]){"hutch-guest", pids, memory, NULL}, (char *[]){NULL});
    return fail_errno(error, "cannot execute " GUEST_PROGRAM);
}

void init_run(Init *init)
{
    g_autoptr(GError) error = NULL;
    become_guest(init, &error);
    answer_failed(init->parent, error);
    _exit(EXIT_FAILURE);
}

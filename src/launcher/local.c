#include "launcher/local.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "launcher/boot.h"
#include "wire/fd.h"
#include "wire/protocol.h"

static pid_t spawn_guest(const LocalOrder *order, int listener, GError **error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, listener, GUEST_LISTENER_FD);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    g_autofree char *program = path_of_program("hutch-guest");
    pid_t pid = -1;
    umask(order->umask);
    if ((errno = posix_spawn(&pid, program, &actions, &attributes, order->argv, (char *[]){NULL})))
        error_set_errno(error, "cannot start %s", program);
    return pid;
}

bool order_start_local(const Worker *worker, GError **error)
{
    LocalOrder order;
    if (!record_get(worker->order, local_order_members, &order))
        return fail_errno(error, "cannot take the order to start");
    g_autofree char *path = g_build_filename(order.folder, GUEST_SOCKET, NULL);
    auto_fd listener = socket_listen(path);
    if (listener < 0)
        return fail_errno(error, "cannot make the sandbox's socket");
    pid_t pid = spawn_guest(&order, listener, error);
    if (pid < 0)
        return false;
    auto_fd pidfd = pidfd_open(pid, 0);
    if ((pidfd >= 0 || fail_errno(error, "cannot watch hutch-guest")) &&
        record_init(order.folder, pid, error) && answer_done(worker->socket, pidfd, 0, error))
        return true;
    kill(pid, SIGTERM);
    return false;
}

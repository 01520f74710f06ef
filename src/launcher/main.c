/* hutch-launcher HOME IDS: forks a worker for each order from hutchd, and ends when hutchd does.
 *
 * It has one thread, so it may clone, and it reads nothing that comes from a guest or a network. */

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/boot.h"
#include "launcher/checkpoint.h"
#include "launcher/disk.h"
#include "launcher/local.h"
#include "launcher/nesting.h"
#include "launcher/network.h"
#include "launcher/trees.h"
#include "launcher/userns.h"
#include "wire/fd.h"

static OrderHandler *const handlers[ORDER_COUNT] = {
    [ORDER_BOOT] = order_boot,
    [ORDER_OPEN_TAP] = order_open_tap,
    [ORDER_DROP_TAP] = order_drop_tap,
    [ORDER_START_NET] = order_start_net,
    [ORDER_PROBE] = order_probe,
    [ORDER_REMOVE] = order_remove,
    [ORDER_MEASURE] = order_measure,
    [ORDER_COPY] = order_copy,
    [ORDER_MOVE] = order_move,
    [ORDER_MERGE] = order_merge,
    [ORDER_FORMAT_DISK] = order_format_disk,
    [ORDER_MOUNT_DISK] = order_mount_disk,
    [ORDER_UNMOUNT_DISK] = order_unmount_disk,
    [ORDER_PACK] = order_pack,
    [ORDER_REMOVE_CGROUPS] = order_remove_cgroups,
    [ORDER_START_LOCAL] = order_start_local,
    [ORDER_DUMP] = order_dump,
    [ORDER_RESTORE] = order_restore,
};

static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* libc refuses to touch its own two, which its posix_spawn() has left ignored. */
    static const uint64_t default_action[4] = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

/* No sandbox inherits a real-time policy or a raised priority from whoever started hutchd. */
static bool reset_priority_on_fork(void)
{
    struct sched_param priority;
    return sched_getparam(0, &priority) == 0 &&
           sched_setscheduler(0, sched_getscheduler(0) | SCHED_RESET_ON_FORK, &priority) == 0;
}

/* What a worker allocates and opens lasts until it exits, which is soon. */
static _Noreturn void work(Worker *worker, int socket, const GError *unprepared)
{
    g_autoptr(GError) error = NULL;
    Buffer storage = {0};
    Frame frame;
    signal(SIGCHLD, SIG_DFL);
    /* The control socket's place is kept taken, as a sandbox's listener will need it. */
    worker->socket = dup3(socket, LAUNCHER_CONTROL_FD, O_CLOEXEC);
    if (!packet_receive(worker->socket, &storage, &frame, &worker->taken) ||
        frame.type >= ORDER_COUNT)
        _exit(EXIT_FAILURE);
    worker->order = frame.payload;
    if (frame.type == ORDER_START_LOCAL)
        unprepared = NULL;
    if (unprepared || !handlers[frame.type](worker, &error))
        answer_failed(worker->socket, unprepared ? unprepared : error);
    _exit(EXIT_SUCCESS);
}

static void serve(Worker *worker, int socket)
{
    g_autoptr(GError) error = NULL;
    /* A host that denies this is no reason to exit: the order gets the cause, and the next tries.
     */
    if (worker->userns < 0) {
        signal(SIGCHLD, SIG_DFL);
        worker->userns = userns_for_range(&worker->ids, &error);
    }
    /* Sandboxes and hutch-net become our children too, and none is waited for. */
    signal(SIGCHLD, SIG_IGN);
    pid_t pid = fork();
    if (pid == 0)
        work(worker, socket, error);
    if (pid < 0) {
        g_clear_error(&error);
        error_set_errno(&error, "the launcher cannot fork");
        answer_failed(socket, error);
    }
}

int main(int argc, char **argv)
{
    Worker worker = {.privileged = geteuid() == 0, .userns = -1};
    if (argc != 3 || !id_range_parse(argv[2], &worker.ids)) {
        fputs("hutch-launcher is started by hutchd\n", stderr);
        return EXIT_FAILURE;
    }
    g_autoptr(GError) error = NULL;
    reset_signals();
    umask(022);
    if (chdir(argv[1]) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || setsid() < 0 ||
        !reset_priority_on_fork() || close_range(LAUNCHER_CONTROL_FD, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        error_set_errno(&error, "cannot start in %s", argv[1]);
    if (error || !filters_compile(&worker.filters, !worker.ids.count, &error)) {
        fprintf(stderr, "hutch-launcher: %s\n", error->message);
        return EXIT_FAILURE;
    }
    auto_buffer storage = {0};
    Frame knock;
    for (int socket; packet_receive(LAUNCHER_CONTROL_FD, &storage, &knock, &socket); close(socket))
        serve(&worker, socket);
    filters_clear(&worker.filters);
    return EXIT_SUCCESS;
}

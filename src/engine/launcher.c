#include "engine/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "auth/owner.h"
#include "base/lock.h"
#include "base/paths.h"
#include "wire/fd.h"

#define CUT_OFF (g_quark_from_static_string("hutch-launcher-cut-off"))

enum {
    LAUNCHER_LOCK_FD = LAUNCHER_CONTROL_FD + 1,
    TRIES_MAX = 3, /* a launcher that is dying may take the second with it too */
};

/* What may be ordered again, however much of it a killed worker has done. */
static const bool is_repeatable[ORDER_COUNT] = {
    [ORDER_OPEN_TAP] = true, [ORDER_DROP_TAP] = true, [ORDER_START_NET] = true,
    [ORDER_REMOVE] = true,   [ORDER_MEASURE] = true,  [ORDER_UNMOUNT_DISK] = true,
};

struct Launcher {
    char *program, *home;
    IdRange ids;
    int lock; /* an flock that the launcher and all its workers share */
    GMutex mutex;
    int control;
    pid_t pid;
};

static void stop(Launcher *launcher)
{
    fd_close(&launcher->control);
    if (launcher->pid > 0)
        waitpid(launcher->pid, NULL, 0);
    launcher->pid = 0;
}

static bool start(Launcher *launcher, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket for the launcher");
    launcher->control = ends[0];
    auto_fd theirs = ends[1];
    auto_fd lock = fcntl(launcher->lock, F_DUPFD_CLOEXEC, LAUNCHER_LOCK_FD + 1);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, LAUNCHER_CONTROL_FD);
    posix_spawn_file_actions_adddup2(&actions, lock, LAUNCHER_LOCK_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, LAUNCHER_LOCK_FD + 1);
    g_autofree char *ids = g_strchomp(id_range_format(&launcher->ids));
    char *argv[] = {launcher->program, launcher->home, ids, NULL};
    errno = posix_spawn(&launcher->pid, argv[0], &actions, NULL, argv, environ);
    bool started = errno == 0 || fail_errno(error, "cannot start %s", argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

Launcher *launcher_new(const char *home, const IdRange *ids, GError **error)
{
    g_autofree char *lock_path = g_build_filename(home, "launcher.lock", NULL);
    auto_fd lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno_null(error, "cannot lock %s", lock_path);
    Launcher *launcher = g_new(Launcher, 1);
    *launcher = (Launcher){
        .program = path_of_program("hutch-launcher"),
        .home = g_strdup(home),
        .ids = *ids,
        .lock = fd_steal(&lock),
        .control = -1,
    };
    if (start(launcher, error))
        return launcher;
    launcher_free(launcher);
    return NULL;
}

void launcher_free(Launcher *launcher)
{
    if (!launcher)
        return;
    stop(launcher);
    fd_close(&launcher->lock);
    g_free(launcher->program);
    g_free(launcher->home);
    g_free(launcher);
}

const IdRange *launcher_ids(const Launcher *launcher)
{
    return &launcher->ids;
}

int launcher_open_folder(const Launcher *launcher, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(launcher->home, name, NULL);
    bool there = mkdir(path, 0700) == 0 || errno == EEXIST;
    auto_fd folder = there ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0 || fchown(folder, launcher->ids.uid.root, launcher->ids.gid.root) < 0) {
        error_set_errno(error, "cannot make %s", path);
        return -1;
    }
    return fd_steal(&folder);
}

static bool hand_over(Launcher *launcher, int socket, GError **error)
{
    auto_buffer knock = {0};
    frame_put(&knock, 0, NULL, 0);
    HOLD(&launcher->mutex);
    if (launcher->control >= 0) {
        if (packet_send(launcher->control, &knock, socket))
            return true;
        if (errno != EPIPE && errno != ECONNRESET)
            return fail_errno(error, "cannot reach the launcher");
        g_warning("the launcher has died; starting another");
    }
    stop(launcher);
    return start(launcher, error) && (packet_send(launcher->control, &knock, socket) ||
                                      fail_errno(error, "cannot reach the launcher"));
}

/* Returns the socket on which the answer comes. */
static int send_order(Launcher *launcher, const Buffer *order, int taken, GError **error)
{
    int ends[2] = {-1, -1};
    bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    auto_fd ours = ends[0];
    auto_fd theirs = ends[1];
    if (!paired || !packet_send(ours, order, taken)) {
        error_set_errno(error, "cannot write an order for the launcher");
        return -1;
    }
    return hand_over(launcher, theirs, error) ? fd_steal(&ours) : -1;
}

static bool receive_answer(int socket, int *brought, uint64_t *size, GError **error)
{
    auto_buffer storage = {0};
    Frame frame;
    if (!packet_receive(socket, &storage, &frame, brought)) {
        g_set_error(error, CUT_OFF, 0, "the launcher ended before it answered: %s",
                    g_strerror(errno));
        return false;
    }
    if (frame.type == ANSWER_FAILED)
        return fail_with_answer(frame.payload, error);
    if (size)
        *size = reader_u64(&frame.payload);
    return !brought || *brought >= 0 ||
           fail(error, ERROR_EXHAUSTED, "hutchd is out of file descriptors; raise `ulimit -Hn`");
}

static int receive_machine(int socket, int *tap, GError **error)
{
    auto_fd init = -1;
    bool booted = socket >= 0 && receive_answer(socket, &init, NULL, error) &&
                  (!tap || receive_answer(socket, tap, NULL, error));
    return booted ? fd_steal(&init) : -1;
}

int launcher_boot(Launcher *launcher, const BootOrder *order, int lock, int *tap, GError **error)
{
    auto_buffer frame = {0};
    record_put(&frame, ORDER_BOOT, boot_order_members, order);
    auto_fd socket = send_order(launcher, &frame, lock, error);
    return receive_machine(socket, order->tap ? tap : NULL, error);
}

int launcher_memory(Launcher *launcher, OrderType type, const MemoryOrder *order, int init,
                    int *tap, GError **error)
{
    auto_buffer frame = {0};
    record_put(&frame, type, memory_order_members, order);
    auto_fd socket = send_order(launcher, &frame, init, error);
    if (type == ORDER_DUMP)
        return socket >= 0 && receive_answer(socket, NULL, NULL, error) ? 0 : -1;
    return receive_machine(socket, order->tap ? tap : NULL, error);
}

int launcher_start_local(Launcher *launcher, const LocalOrder *order, GError **error)
{
    auto_buffer frame = {0};
    record_put(&frame, ORDER_START_LOCAL, local_order_members, order);
    auto_fd socket = send_order(launcher, &frame, -1, error);
    auto_fd guest = -1;
    return socket >= 0 && receive_answer(socket, &guest, NULL, error) ? fd_steal(&guest) : -1;
}

int launcher_find_init(const Launcher *launcher, const char *folder)
{
    g_autofree char *path = g_build_filename(launcher->home, folder, INIT_LINK, NULL);
    g_autofree char *name = g_file_read_link(path, NULL);
    auto_fd init = name ? owner_open(name) : -1;
    return poll(&(struct pollfd){init, POLLIN}, 1, 0) == 0 ? fd_steal(&init) : -1;
}

bool launcher_was_cut_off(const GError *error)
{
    return g_error_matches(error, CUT_OFF, 0);
}

static bool carry_out(Launcher *launcher, OrderType type, const Buffer *order, int taken,
                      int *brought, uint64_t *size, GError **error)
{
    for (int tries = 1;; tries++) {
        g_autoptr(GError) failure = NULL;
        auto_fd socket = send_order(launcher, order, taken, &failure);
        if (socket >= 0 && receive_answer(socket, brought, size, &failure))
            return true;
        if (!launcher_was_cut_off(failure) || !is_repeatable[type] || tries == TRIES_MAX) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
}

bool launcher_order(Launcher *launcher, OrderType type, int taken, int *brought, GError **error)
{
    auto_buffer frame = {0};
    frame_put(&frame, type, NULL, 0);
    return carry_out(launcher, type, &frame, taken, brought, NULL, error);
}

bool launcher_tree(Launcher *launcher, OrderType type, const TreeOrder *order, uint64_t *size,
                   GError **error)
{
    auto_buffer frame = {0};
    record_put(&frame, type, tree_order_members, order);
    return carry_out(launcher, type, &frame, -1, NULL, size, error);
}

bool launcher_remove(Launcher *launcher, const char *path, GError **error)
{
    char *paths[] = {(char *)path, NULL};
    return launcher_tree(launcher, ORDER_REMOVE, &(TreeOrder){paths}, NULL, error);
}

struct PackedTree {
    int pipe, answer;
};

PackedTree *launcher_pack(Launcher *launcher, const char *folder, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno_null(error, "cannot make a pipe");
    auto_fd ours = ends[0];
    auto_fd theirs = ends[1];
    auto_buffer frame = {0};
    fcntl(ours, F_SETPIPE_SZ, 1 << 20);
    record_put(&frame, ORDER_PACK, tree_order_members,
               &(TreeOrder){(char *[]){(char *)folder, NULL}});
    int answer = send_order(launcher, &frame, theirs, error);
    if (answer < 0)
        return NULL;
    PackedTree *tree = g_new(PackedTree, 1);
    *tree = (PackedTree){fd_steal(&ours), answer};
    return tree;
}

void packed_tree_free(PackedTree *tree)
{
    if (!tree)
        return;
    fd_close(&tree->pipe);
    fd_close(&tree->answer);
    g_free(tree);
}

ssize_t packed_tree_read(PackedTree *tree, void *data, size_t size, Wait wait, GError **error)
{
    ssize_t got = wait_sleep(wait, 0) ? fd_read(tree->pipe, data, size, wait) : -1;
    if (got < 0)
        error_set_errno(error, "cannot read a layer");
    return got != 0 || receive_answer(tree->answer, NULL, NULL, error) ? got : -1;
}

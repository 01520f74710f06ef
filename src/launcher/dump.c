#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/checkpoint.h"
#include "launcher/criu.h"
#include "launcher/mountinfo.h"
#include "launcher/orphans.h"
#include "launcher/proc.h"
#include "launcher/root.h"
#include "wire/fd.h"

#define FREEZER CRIU_SCRATCH "/freezer"

/* CRIU binds the name that the guest can reach again, and a copy is reached by that. */
static bool check_socket(const char *folder, GError **error)
{
    auto_fd dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat ours;
    struct stat theirs;
    return (fstatat(dir, GUEST_SOCKET, &ours, AT_SYMLINK_NOFOLLOW) == 0 &&
            fstatat(dir, RUN_FOLDER "/" GUEST_SOCKET, &theirs, AT_SYMLINK_NOFOLLOW) == 0 &&
            ours.st_ino == theirs.st_ino) ||
           fail(error, ERROR_GUEST, "it has removed Hutch's socket; stop it, and start it again");
}

/* CRIU makes the sandbox's own filesystems anew, and must be handed those of the host. */
static bool declare_mounts(Criu *criu, pid_t init, GError **error)
{
    g_autoptr(GPtrArray) table = mountinfo_read(init, error);
    for (unsigned i = 0; table && i < table->len; i++) {
        const Mounted *mounted = table->pdata[i];
        g_autofree char *key = criu_mount_key(mounted->place);
        g_autofree char *option = g_strdup_printf("--external=mnt[%s]:%s", mounted->place, key);
        if (mounted->from_host)
            g_strv_builder_add(criu->arguments, option);
    }
    return table != NULL;
}

/* CRIU checks who owns the namespaces by opening them from inside the user namespace. The kernel
 * denies that for a PID 1 that is not dumpable and was itself restored, as its memory then stems
 * from the host's. So they are opened here, and their names lead to the descriptors that CRIU
 * inherits. */
static bool lend_namespaces(Criu *criu, pid_t init, GError **error)
{
    char *place = g_strdup_printf("/proc/%d/ns", init);
    auto_dir *dir = dir_open(AT_FDCWD, place);
    int names = mount_new("tmpfs", (const char *const[]){"mode", "755", NULL}, 0);
    /* This one is opened as root, at times after all descriptors have been closed. */
    g_autofree char *user = g_strdup_printf("../task/%d/ns/user", init);
    bool lent = dir && names >= 0 && symlinkat(user, names, "user") == 0;
    for (const struct dirent *entry; lent && (entry = dir_next(dir));) {
        if (g_str_equal(entry->d_name, "user"))
            continue;
        int inherited = openat(dirfd(dir), entry->d_name, O_RDONLY);
        lent = inherited >= 0 && symlinkat(fd_path(inherited).text, names, entry->d_name) == 0;
    }
    return mounts_add(&criu->mounts, lent ? names : -1, place, error);
}

/* An overlay's files have no handles, so CRIU searches these for what inotify watches. */
static void declare_watched_places(Criu *criu)
{
    static const char *const places[] = {"/workspace", "/tmp", "/root", "/home", "/run", "/dev/shm",
                                         "/etc",       "/opt", "/srv",  "/var",  "/usr"};
    g_strv_builder_add(criu->arguments, "--force-irmap");
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        g_strv_builder_add_many(criu->arguments, "--irmap-scan-path", places[i], NULL);
}

/* A layer's files have the home's own ids, with which workers sync and remove them. A restore reads
 * some before its ids are mapped; the home keeps everyone else out. */
static bool give_away(const char *images, const IdRange *ids, GError **error)
{
    auto_dir *dir = dir_open(AT_FDCWD, images);
    bool given = dir && fchmod(dirfd(dir), 0755) == 0;
    for (const struct dirent *entry; given && (entry = dir_next(dir));) {
        auto_fd image =
            openat(dirfd(dir), entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        given = image >= 0 && fchown(image, ids->uid.root, ids->gid.root) == 0 &&
                fchmod(image, 0444) == 0;
    }
    return given || fail_errno(error, "cannot take CRIU's images");
}

/* A socket that hutchd has connected belongs to the host's network, where CRIU does not look. */
static bool dump(Criu *criu, GError **error)
{
    if (criu_run(criu, error))
        return true;
    if (!g_pattern_match_simple("*Unix socket * not found*", (*error)->message))
        return false;
    g_clear_error(error);
    return fail(error, ERROR_CONFLICT,
                "a command is still attached, or a connection from the host is open; wait for its "
                "end, or start it in the background and stop following its output");
}

bool order_dump(const Worker *worker, GError **error)
{
    MemoryOrder order;
    if (!record_get(worker->order, memory_order_members, &order))
        return fail_errno(error, "cannot take the order to save memory");
    pid_t init = pid_of_pidfd(worker->taken, error);
    Criu criu = criu_new(&order, false);
    /* CRIU outlives a worker that is killed, and goes on to write and to freeze. While it holds the
     * socket, hutchd waits. */
    fcntl(worker->socket, F_SETFD, 0);
    g_autofree char *tree = g_strdup_printf("--tree=%d", init);
    /* It thaws the cgroup while it holds each process itself, and then freezes it again. A deleted
     * file that is still open goes into the images. */
    g_strv_builder_add_many(criu.arguments, tree, "--leave-running", "--freeze-cgroup=" FREEZER,
                            "--ghost-limit=1G", "--skip-in-flight", NULL);
    declare_watched_places(&criu);
    return init > 0 && check_socket(order.folder, error) && declare_mounts(&criu, init, error) &&
           lend_namespaces(&criu, init, error) &&
           mounts_add(&criu.mounts, mount_copy(AT_FDCWD, order.freezer, 0), FREEZER, error) &&
           dump(&criu, error) && pid_of_pidfd(worker->taken, error) > 0 &&
           orphans_give_sessions(order.images, error) &&
           give_away(order.images, &worker->ids, error) &&
           answer_done(worker->socket, -1, 0, error);
}

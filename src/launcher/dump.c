#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/checkpoint.h"
#include "launcher/criu.h"
#include "launcher/mountinfo.h"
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

/* A layer's files have the home's own ids, with which workers sync and remove them. */
static bool give_away(const char *images, const IdRange *ids, GError **error)
{
    auto_dir *dir = dir_open(AT_FDCWD, images);
    bool given = dir != NULL;
    for (const struct dirent *entry; given && (entry = dir_next(dir));)
        given = fchownat(dirfd(dir), entry->d_name, ids->uid.root, ids->gid.root,
                         AT_SYMLINK_NOFOLLOW) == 0;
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
    g_autofree char *tree = g_strdup_printf("--tree=%d", init);
    /* It thaws the cgroup while it holds each process itself, and then freezes it again. A deleted
     * file that is still open goes into the images. */
    g_strv_builder_add_many(criu.arguments, tree, "--leave-running", "--freeze-cgroup=" FREEZER,
                            "--ghost-limit=1G", "--skip-in-flight", "--force-irmap", NULL);
    return init > 0 && check_socket(order.folder, error) && declare_mounts(&criu, init, error) &&
           mounts_add(&criu.mounts, mount_copy(AT_FDCWD, order.freezer, 0), FREEZER, error) &&
           dump(&criu, error) && pid_of_pidfd(worker->taken, error) > 0 &&
           give_away(order.images, &worker->ids, error) &&
           answer_done(worker->socket, -1, 0, error);
}

#include "launcher/nesting.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/nesting.h"
#include "launcher/userns.h"
#include "tree/walk.h"
#include "wire/fd.h"

#define GUEST_COPY "/dev/guest"
#define CGROUP_LEAF GUEST_CGROUPS "/init"

enum {
    INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
    REMOVE_PATIENCE_MS = 2000,
};

bool nesting_is_on_v2(const BootOrder *order)
{
    return !*order->cgroups_v1;
}

static bool gather_cgroups(const BootOrder *order, Mounts *cgroups, GError **error)
{
    for (char **pair = order->delegated_cgroups; pair[0] && pair[1]; pair += 2)
        if (!mounts_add(cgroups, mount_copy(AT_FDCWD, pair[0], INERT), pair[1], error))
            return false;
    return true;
}

bool nesting_gather(const BootOrder *order, int folder, Mounts *users, Mounts *cgroups,
                    GError **error)
{
    /* Another overlay's copy of a file keeps its set-user-id bit, whatever a filter forbids. */
    if (users->writes_as_host_root)
        return fail(error, ERROR_INVALID,
                    "a sandbox with containers could leave a set-user-id program of the host's "
                    "root in a writable mount that is root's; mount it read-only, or give the "
                    "folder to another user and group");
    *cgroups = mounts_new();
    return mounts_add(users, mount_copy(folder, CONTAINERS_DATA, MOUNT_ATTR_NODEV),
                      GUEST_CONTAINERS_DATA, error) &&
           gather_cgroups(order, cgroups, error);
}

static bool mount_over(const char *place, int tree, GError **error)
{
    Mounts one = mounts_new();
    return mounts_add(&one, tree, place, error) && mounts_attach(&one, error);
}

static bool mount_anew(const char *place, const char *type, GError **error)
{
    return mount_over(place, mount_new(type, NULL, INERT), error);
}

static bool copy_guest(uint32_t owner)
{
    auto_fd from = open(GUEST_PROGRAM, O_RDONLY | O_CLOEXEC);
    auto_fd to = open(GUEST_COPY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0111);
    ssize_t sent = from < 0 || to < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, INT_MAX);
    return sent == 0 && fchown(to, owner, owner) == 0;
}

/* Containers need CAP_SYS_PTRACE, which opens even a non-dumpable process. But one that runs a
 * program which it cannot read is left to the namespace that has the program's owner. */
static bool shield_guest(uint32_t outer_id, GError **error)
{
    return (copy_guest(outer_id) || fail_errno(error, "cannot copy " GUEST_PROGRAM)) &&
           mount_over(GUEST_PROGRAM, mount_copy(AT_FDCWD, GUEST_COPY, MOUNT_ATTR_RDONLY), error) &&
           (unlink(GUEST_COPY) == 0 || fail_errno(error, "cannot remove " GUEST_COPY));
}

static bool enter_namespaces(uint32_t count, GError **error)
{
    /* The change of user has closed our files in /proc, and so would a child's maps be. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0)
        return fail_errno(error, "cannot become dumpable");
    auto_fd inner = userns_for_range(&(IdRange){{0, 1}, {0, 1}, count}, error);
    return inner >= 0 &&
           ((setns(inner, CLONE_NEWUSER) == 0 &&
             unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) == 0) ||
            fail_errno(error, "cannot make the namespaces for containers"));
}

/* A v2 cgroup gives controllers to its children only if it has no process. */
static bool move_to_leaf(GError **error)
{
    return (mkdir(CGROUP_LEAF, 0755) == 0 &&
            file_write_text(AT_FDCWD, CGROUP_LEAF "/cgroup.procs", "0")) ||
           fail_errno(error, "cannot move into " CGROUP_LEAF);
}

bool nesting_enter(const Worker *worker, const BootOrder *order, Mounts *cgroups, GError **error)
{
    uint32_t last_id = worker->ids.count;
    bool v2 = nesting_is_on_v2(order);
    /* A container gets a /proc and a /sys only while ones that are whole and writable are in view.
     * The second /sys shows the new network. */
    return shield_guest(last_id, error) && mount_anew("/proc", "proc", error) &&
           mount_anew("/sys", "sysfs", error) && enter_namespaces(last_id - 1, error) &&
           mount_anew("/sys", "sysfs", error) &&
           (v2 || mount_anew(GUEST_CGROUPS, "tmpfs", error)) && mounts_attach(cgroups, error) &&
           (!v2 || move_to_leaf(error));
}

static bool enter_cgroup(Walk *walk, G_GNUC_UNUSED void *patience)
{
    return !S_ISDIR(walk->status.st_mode) || walk_enter(walk);
}

/* The last process leaves its cgroups a moment after its pidfd says that it has ended. */
static bool remove_cgroup(Walk *walk, void *patience)
{
    while (unlinkat(walk->dir, walk->name, AT_REMOVEDIR) < 0)
        if (errno != EBUSY || !wait_sleep(*(const Wait *)patience, 1))
            return false;
    return true;
}

/* The guest may have given them to any of its users. */
bool order_remove_cgroups(const Worker *worker, GError **error)
{
    TreeOrder order;
    if (!record_get(worker->order, tree_order_members, &order) ||
        (!worker->privileged && setns(worker->userns, CLONE_NEWUSER) < 0))
        return fail_errno(error, "cannot take the order to remove cgroups");
    Wait patience = wait_at_most(WAIT_FOREVER, REMOVE_PATIENCE_MS);
    for (char **path = order.from; *path; path++) {
        auto_fd top = open(*path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (!walk_tree(top, CGROUP_SUBTREE, enter_cgroup, remove_cgroup, &patience) &&
            errno != ENOENT)
            return fail_errno(error, "cannot remove the cgroups in %s", *path);
    }
    return answer_done(worker->socket, -1, 0, error);
}

#include "launcher/userns.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wire/fd.h"

/* A process that does nothing but keep a new user namespace alive until it is mapped and open. */
typedef pid_t Holder;

static void holder_end(const Holder *holder)
{
    if (*holder > 0 && kill(*holder, SIGKILL) == 0)
        waitpid(*holder, NULL, 0);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Holder, holder_end)

static Holder holder_start(GError **error)
{
    pid_t parent = getpid();
    Holder holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (holder == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(EXIT_SUCCESS);
    }
    if (holder < 0)
        error_set(error, ERROR_UNSUPPORTED, "cannot make a user namespace: %s", g_strerror(errno));
    return holder;
}

static int holder_open(Holder holder, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/user", holder);
    int userns = open(path, O_RDONLY | O_CLOEXEC);
    if (userns < 0)
        error_set_errno(error, "cannot open %s", path);
    return userns;
}

static bool write_proc(pid_t pid, const char *file, const char *text, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    return file_write_text(AT_FDCWD, path, "%s", text) ||
           fail_errno(error, "cannot write %s", path);
}

static char *format_map(IdMap map, uint32_t count)
{
    return count ? g_strdup_printf("0 %u 1\n1 %u %u", map.root, map.first, count)
                 : g_strdup_printf("0 %u 1", map.root);
}

bool userns_map(pid_t pid, const IdRange *ids, GError **error)
{
    g_autofree char *uids = format_map(ids->uid, ids->count);
    g_autofree char *gids = format_map(ids->gid, ids->count);
    return (ids->count || write_proc(pid, "setgroups", "deny", error)) &&
           write_proc(pid, "uid_map", uids, error) && write_proc(pid, "gid_map", gids, error);
}

static bool map_by_helper(const char *helper, pid_t pid, IdMap map, uint32_t count, GError **error)
{
    g_autofree char *extents = format_map(map, count);
    g_autofree char *line = g_strdup_printf("%s %d %s", helper, pid, extents);
    g_autofree char *complaint = NULL;
    int status = 0;
    if (!g_spawn_command_line_sync(line, NULL, &complaint, &status, error))
        return false;
    return status == 0 ||
           fail(error, ERROR_UNSUPPORTED,
                "%s refused the %u ids from %u that this home's files are stored in (%s); put that "
                "range back in /etc/subuid and /etc/subgid, or use a new HUTCH_HOME",
                helper, count, map.first, g_strstrip(complaint));
}

int userns_for_range(const IdRange *ids, GError **error)
{
    g_auto(Holder) holder = holder_start(error);
    if (holder < 0)
        return -1;
    bool mapped = geteuid() == 0 || !ids->count
                      ? userns_map(holder, ids, error)
                      : map_by_helper("newuidmap", holder, ids->uid, ids->count, error) &&
                            map_by_helper("newgidmap", holder, ids->gid, ids->count, error);
    return mapped ? holder_open(holder, error) : -1;
}

int userns_for_owner(const IdRange *ids, uid_t uid, gid_t gid, GError **error)
{
    g_auto(Holder) holder = holder_start(error);
    g_autofree char *uids = g_strdup_printf("%u %u 1", uid, ids->uid.root);
    g_autofree char *gids = g_strdup_printf("%u %u 1", gid, ids->gid.root);
    bool mapped = holder > 0 && write_proc(holder, "uid_map", uids, error) &&
                  write_proc(holder, "gid_map", gids, error);
    return mapped ? holder_open(holder, error) : -1;
}

bool userns_become_root(const IdRange *ids, GError **error)
{
    /* With one id, the kernel does not let a user shed groups: one may be there to deny access. */
    return ((!ids->count || setgroups(0, NULL) == 0) && setresgid(0, 0, 0) == 0 &&
            setresuid(0, 0, 0) == 0) ||
           fail_errno(error, "cannot become root of the user namespace");
}

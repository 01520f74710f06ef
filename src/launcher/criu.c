#include "launcher/criu.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "launcher/confine.h"
#include "launcher/network.h"
#include "launcher/root.h"
#include "wire/fd.h"

#define PROGRAM "/usr/sbin/criu"
#define LOG "log"
/* What it has probed of the kernel, which takes longer than a dump. */
#define FINDINGS "criu.kdat"

enum {
    PATIENCE_MINUTES = 10,
    LOOK_MS = 100,
    LAST_WORDS_MS = 3000,
    LOG_READ_MAX = 16 << 10,
    COMPLAINTS_MAX = 4,
    INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
};

static const uint64_t NEEDED_CAPABILITIES =
    CAPABILITY(CHOWN) | CAPABILITY(DAC_OVERRIDE) | CAPABILITY(DAC_READ_SEARCH) |
    CAPABILITY(FOWNER) | CAPABILITY(KILL) | CAPABILITY(SETGID) | CAPABILITY(SETUID) |
    CAPABILITY(NET_ADMIN) | CAPABILITY(NET_RAW) | CAPABILITY(SYS_CHROOT) | CAPABILITY(SYS_PTRACE) |
    CAPABILITY(SYS_ADMIN) | CAPABILITY(SYS_RESOURCE) | CAPABILITY(SYS_TIME) |
    CAPABILITY(CHECKPOINT_RESTORE);

Criu criu_new(const MemoryOrder *order, bool restores)
{
    Criu criu = {order, g_strv_builder_new(), mounts_new(), restores};
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    /* Hutch makes the cgroups and the network itself. With no lock on the network, a packet that
     * comes meanwhile may cost a copy a connection, whose other end it would not have anyway. */
    g_strv_builder_add_many(criu.arguments, "criu", restores ? "restore" : "dump",
                            "--no-default-config", "--verbosity=1", "--images-dir=" CRIU_IMAGES,
                            "--work-dir=" CRIU_SCRATCH, "--manage-cgroups=ignore", "--empty-ns=net",
                            "--network-lock=skip", "--tcp-established", "--file-locks",
                            "--cpu-cap=cpu", NULL);
    return criu;
}

char *criu_mount_key(const char *place)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, place, -1);
}

static bool join_cgroups(const MemoryOrder *order, GError **error)
{
    for (char **folder = order->cgroups_v1; *folder; folder++) {
        g_autofree char *tasks = g_build_filename(*folder, "tasks", NULL);
        if (!file_write_text(AT_FDCWD, tasks, "0"))
            return fail_errno(error, "cannot join the cgroup %s", *folder);
    }
    g_autofree char *processes = g_build_filename(order->cgroup_v2, "cgroup.procs", NULL);
    return ((!*order->cgroup_v2 || file_write_text(AT_FDCWD, processes, "0")) &&
            unshare(CLONE_NEWCGROUP) == 0) ||
           fail_errno(error, "cannot enter the sandbox's cgroup");
}

static bool list_mounts(const Criu *criu, int scratch, Mounts *mounts, GError **error)
{
    static const char *const devices[] = {"/dev/null", "/dev/zero", "/dev/urandom"};
    static const char *const small[] = {"size", "1m", NULL};
    int images = mount_copy(AT_FDCWD, criu->order->images,
                            INERT | MOUNT_ATTR_NOEXEC | (criu->restores ? MOUNT_ATTR_RDONLY : 0));
    bool listed = mounts_add(mounts, images, CRIU_IMAGES, error) &&
                  mounts_add(mounts, scratch, CRIU_SCRATCH, error) &&
                  mounts_add(mounts, mount_new("proc", NULL, INERT), "/proc", error) &&
                  mounts_add(mounts, mount_new("sysfs", NULL, INERT), "/sys", error) &&
                  mounts_add(mounts, mount_new("tmpfs", small, INERT), "/tmp", error) &&
                  mounts_add(mounts, mount_new("tmpfs", small, INERT), "/dev", error) &&
                  mounts_add(mounts, mount_new("devpts", NULL, INERT), "/dev/pts", error);
    for (size_t i = 0; listed && i < G_N_ELEMENTS(devices); i++)
        listed = mounts_add(mounts, mount_copy(AT_FDCWD, devices[i], 0), devices[i], error);
    return listed;
}

static bool enter_root(Criu *criu, int scratch, GError **error)
{
    const char *tools = criu->order->tools;
    Mounts mounts = mounts_new();
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(error, "cannot make namespaces for CRIU");
    auto_fd root = mount_copy(AT_FDCWD, tools, INERT | MOUNT_ATTR_RDONLY);
    if (root < 0 || move_mount(root, "", AT_FDCWD, tools, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(error, "cannot mount %s", tools);
    auto_fd sysctls = network_host_sysctls();
    return network_raise_loopback(sysctls, error) && list_mounts(criu, scratch, &mounts, error) &&
           (fchdir(root) == 0 || fail_errno(error, "cannot enter %s", tools)) &&
           root_pivot(error) && mounts_attach(&mounts, error) &&
           mounts_attach(&criu->mounts, error);
}

static _Noreturn void become_criu(Criu *criu, int scratch, int input, int output)
{
    g_autoptr(GError) error = NULL;
    int log = openat(scratch, LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    if ((!criu->restores || join_cgroups(criu->order, &error)) &&
        enter_root(criu, scratch, &error)) {
        if (capabilities_bound(NEEDED_CAPABILITIES))
            execve(PROGRAM, g_strv_builder_end(criu->arguments),
                   (char *[]){"PATH=/usr/sbin:/usr/bin", NULL});
        error_set_errno(&error, "cannot execute " PROGRAM);
    }
    dprintf(STDERR_FILENO, "%s\n", error->message);
    _exit(EXIT_FAILURE);
}

/* Without them it is only slower. */
static void copy_findings(const char *from, const char *to)
{
    g_autofree char *data = NULL;
    size_t size = 0;
    if (g_file_get_contents(from, &data, &size, NULL))
        g_file_set_contents_full(to, data, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                 NULL);
}

/* It does without a tun device, and with the open files that it is allowed. */
static bool is_complaint(const char *line)
{
    return *line && !strstr(line, "Unable to create tun") && !strstr(line, "NOFILE for self");
}

/* A line is such as "Error (criu/files.c:12): Can't open", after a pid perhaps. */
static bool fail_with_log(int scratch, int status, GError **error)
{
    char log[LOG_READ_MAX] = "";
    file_read_text(scratch, LOG, log, sizeof log);
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    g_autoptr(GString) words = g_string_new("");
    for (unsigned i = 0, told = 0; told < COMPLAINTS_MAX && lines[i]; i++) {
        if (!is_complaint(lines[i]))
            continue;
        char *place_end = strstr(lines[i], "): ");
        g_autofree char *line =
            text_escape(g_strstrip(place_end ? place_end + strlen("): ") : lines[i]), "");
        g_string_append_printf(words, "%s%s", told++ ? "; " : "", line);
    }
    if (WIFSIGNALED(status))
        return fail(error, ERROR_EXHAUSTED, "CRIU was killed (%s)", g_strsignal(WTERMSIG(status)));
    return fail(error, strstr(log, g_strerror(ENOSPC)) ? ERROR_DISK_FULL : ERROR_UNSUPPORTED,
                "CRIU says \"%s\"", words->str);
}

static bool answer_hook(const Criu *criu, int hook, int verdict, pid_t *init, GError **error)
{
    char text[32] = "";
    pid_t told = read(hook, text, sizeof text - 1) > 0 ? (pid_t)strtol(text, NULL, 10) : 0;
    if (told <= 0 || !criu->attend)
        return true;
    *init = told;
    return criu->attend(criu->context, told, error) &&
           (write(verdict, "\n", 1) == 1 || fail_errno(error, "cannot answer CRIU"));
}

/* A pidfd would not tell: a first process may linger until CRIU lets go of the others. */
static bool is_ending(pid_t pid)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
    return access(root, F_OK) < 0 && errno == ENOENT;
}

/* Returns once it has ended. A hook that finds `*verdict` closed makes it give up. */
static void supervise(const Criu *criu, pid_t pid, int hook, int *verdict, GError **failure)
{
    auto_fd process = pidfd_open(pid, 0);
    struct pollfd waits[] = {{process, POLLIN}, {hook, POLLIN}};
    int64_t deadline = now_ms() + PATIENCE_MINUTES * 60000L;
    pid_t init = 0;
    bool is_lost = false;
    while (process >= 0 && now_ms() < deadline && poll(waits, G_N_ELEMENTS(waits), LOOK_MS) >= 0) {
        if (waits[0].revents)
            return;
        if (waits[1].revents && !answer_hook(criu, hook, *verdict, &init, failure)) {
            fd_close(verdict);
            waits[1].fd = -1;
        }
        /* CRIU mostly notices and says why, but at some stages it waits for the dead. */
        if (init && !is_lost && (is_lost = is_ending(init)))
            deadline = now_ms() + LAST_WORDS_MS;
    }
    kill(pid, SIGKILL);
    if (!*failure && is_lost)
        error_set(failure, ERROR_EXHAUSTED, "the sandbox was killed while its memory was restored");
    else if (!*failure)
        error_set(failure, ERROR_TIMEOUT, "CRIU did not finish in %d minutes", PATIENCE_MINUTES);
}

bool criu_run(Criu *criu, GError **error)
{
    static const char *const options[] = {"mode", "755", "size", "16m", NULL};
    auto_fd scratch = mount_new("tmpfs", options, INERT);
    int verdicts[2];
    int hooks[2];
    if (scratch < 0 || pipe2(verdicts, O_CLOEXEC) < 0 || pipe2(hooks, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot prepare for CRIU");
    g_autofree char *findings = g_build_filename(fd_path(scratch).text, FINDINGS, NULL);
    bool has_findings = access(criu->order->findings, F_OK) == 0;
    copy_findings(criu->order->findings, findings);
    pid_t pid = fork();
    if (pid == 0)
        become_criu(criu, scratch, verdicts[0], hooks[1]);
    if (pid < 0)
        return fail_errno(error, "cannot start CRIU");
    GError *failure = NULL;
    int status = -1;
    supervise(criu, pid, hooks[0], &verdicts[1], &failure);
    waitpid(pid, &status, 0);
    if (failure) {
        g_propagate_error(error, failure);
        return false;
    }
    if (!has_findings)
        copy_findings(findings, criu->order->findings);
    return status == 0 || fail_with_log(scratch, status, error);
}

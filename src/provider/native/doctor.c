#include "provider/native/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/paths.h"
#include "provider/native/gpus.h"
#include "provider/native/machine.h"
#include "provider/native/memory.h"
#include "wire/fd.h"
#include "wire/landlock.h"

G_GNUC_PRINTF(3, 4)
static Check verdict(CheckStatus status, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return (Check){
        .status = status, .detail = detail, .fix = status == CHECK_OK ? NULL : g_strdup(fix)};
}

static Check check_kernel(G_GNUC_UNUSED Native *native)
{
    struct utsname system;
    uname(&system);
    return verdict(strverscmp(system.release, "5.15") >= 0 ? CHECK_OK : CHECK_FAILED,
                   "boot Linux 5.15 or later", "Linux %s", system.release);
}

static bool sysctl_is(const char *name, const char *value)
{
    g_autofree char *path = g_strdelimit(g_strconcat("/proc/sys/", name, NULL), ".", '/');
    char text[32];
    return file_read_text(AT_FDCWD, path, text, sizeof text) &&
           g_str_equal(g_strchomp(text), value);
}

static Check blame_sysctl(const char *name, const char *wanted)
{
    g_autofree char *fix =
        g_strdup_printf("sudo sysctl %s=%s, and put the same in /etc/sysctl.d", name, wanted);
    return verdict(CHECK_FAILED, fix, "%s is 0", name);
}

/* AppArmor takes a path for a pattern. */
static char *escape_pattern(const char *path)
{
    GString *pattern = g_string_new("");
    for (; *path; path++)
        g_string_append_printf(pattern, "%s%c", strchr("\\\"*?[]{}^", *path) ? "\\" : "", *path);
    return g_string_free(pattern, false);
}

static Check blame_apparmor(const GError *effect)
{
    g_autofree char *profile_path = path_of_data("apparmor/hutch");
    g_autofree char *launcher = path_of_program("hutch-launcher");
    g_autofree char *pattern = escape_pattern(launcher);
    g_autofree char *profile = g_shell_quote(profile_path);
    g_autofree char *setting = g_strdup_printf("@{hutch_launcher}=\"%s\"", pattern);
    g_autofree char *quoted = g_shell_quote(setting);
    g_autofree char *fix =
        g_strdup_printf("load Hutch's profile, which lifts that limit for its launcher:\n"
                        "  printf '%%s\\n' %s | cat - %s | sudo tee /etc/apparmor.d/hutch\n"
                        "  sudo apparmor_parser -r /etc/apparmor.d/hutch && hutch shutdown",
                        quoted, profile);
    return verdict(
        CHECK_FAILED, fix,
        "AppArmor restricts them (kernel.apparmor_restrict_unprivileged_userns is 1): %s",
        effect->message);
}

static Check check_namespaces(Native *native)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts"};
    g_autoptr(GError) error = NULL;
    if (launcher_order(native->store->launcher, ORDER_PROBE, -1, NULL, &error))
        return verdict(CHECK_OK, NULL, "can be made");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *name = g_strdup_printf("user.max_%s_namespaces", kinds[i]);
        if (sysctl_is(name, "0"))
            return blame_sysctl(name, "28633");
    }
    if (geteuid() != 0 && sysctl_is("kernel.unprivileged_userns_clone", "0"))
        return blame_sysctl("kernel.unprivileged_userns_clone", "1");
    if (geteuid() != 0 && sysctl_is("kernel.apparmor_restrict_unprivileged_userns", "1"))
        return blame_apparmor(error);
    return verdict(CHECK_FAILED,
                   "in a Docker container, add --privileged, or --security-opt with each of "
                   "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined",
                   "%s", error->message);
}

static Check check_seccomp(G_GNUC_UNUSED Native *native)
{
    bool present = prctl(PR_GET_SECCOMP) >= 0;
    return verdict(present ? CHECK_OK : CHECK_FAILED, "use a kernel with CONFIG_SECCOMP_FILTER",
                   present ? "available" : "missing");
}

static Check check_children(G_GNUC_UNUSED Native *native)
{
    bool present = access("/proc/thread-self/children", R_OK) == 0;
    return verdict(present ? CHECK_OK : CHECK_FAILED, "use a kernel with CONFIG_PROC_CHILDREN",
                   present ? "listed in /proc" : "not listed in /proc, so no timeout can end one");
}

static Check check_filesystem(Native *native)
{
    static const char fix[] = "set HUTCH_HOME to a folder on a local ext4, XFS, Btrfs or ZFS 2.2 "
                              "filesystem; in a container, to a volume";
    static const struct {
        uint32_t magic;
        const char *name;
    } unfit[] = {
        {NFS_SUPER_MAGIC, "NFS"},     {OVERLAYFS_SUPER_MAGIC, "an overlay"},
        {FUSE_SUPER_MAGIC, "FUSE"},   {CIFS_SUPER_MAGIC, "SMB"},
        {SMB2_SUPER_MAGIC, "SMB"},    {V9FS_MAGIC, "9p"},
        {CEPH_SUPER_MAGIC, "CephFS"}, {ECRYPTFS_SUPER_MAGIC, "eCryptfs"},
        {MSDOS_SUPER_MAGIC, "FAT"},
    };
    const char *home = native->store->home;
    struct statfs disk = {0};
    fstatfs(native->folder, &disk);
    for (size_t i = 0; i < G_N_ELEMENTS(unfit); i++)
        if ((uint32_t)disk.f_type == unfit[i].magic)
            return verdict(CHECK_FAILED, fix, "%s is on %s, which cannot hold an overlay", home,
                           unfit[i].name);
    if (fgetxattr(native->folder, "user.hutch", NULL, 0) < 0 && errno == EOPNOTSUPP)
        return verdict(CHECK_FAILED, fix, "%s is on a filesystem with no user xattrs", home);
    if (store_is_full(native->store))
        return verdict(CHECK_FAILED, "free some space; `hutch gc` may help",
                       "the disk of %s is full", home);
    return verdict(CHECK_OK, NULL, "%s", home);
}

static Check check_ids(Native *native)
{
    const IdRange *ids = launcher_ids(native->store->launcher);
    if (ids->count)
        return verdict(CHECK_OK, NULL, "guest root is %u, and %u more start at %u", ids->uid.root,
                       ids->count, ids->uid.first);
    g_autofree char *fix = g_strdup_printf(
        "install newuidmap (the package uidmap or shadow-utils), take a range that is free in "
        "/etc/subuid, and run `hutch shutdown`:\n"
        "  sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 %s",
        g_get_user_name());
    return verdict(CHECK_WARNING, fix, "only one, so every user in a sandbox is its root");
}

static const char *cgroup_fix_by_hand(void)
{
    /* Only the true root lacks this file, and may give controllers while it has processes. */
    if (access("/sys/fs/cgroup/cgroup.type", F_OK) < 0)
        return "run `hutch shutdown`, then start Hutch from a root shell in the root cgroup:\n"
               "  echo $$ > /sys/fs/cgroup/cgroup.procs";
    return "as root in a --privileged container, empty its top cgroup:\n"
           "  hutch shutdown; (cd /sys/fs/cgroup && mkdir -p " HIERARCHY_LEAF " &&\n"
           "  for p in $(cat cgroup.procs); do echo $p > " HIERARCHY_LEAF "/cgroup.procs; done)"
           " 2>/dev/null";
}

static const char *cgroup_fix(const Native *native)
{
    bool root = geteuid() == 0;
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        return root ? "mount the cgroup filesystems writable; in a Docker container, add "
                      "--privileged"
                    : "this host has cgroup v1, which only root may use; run Hutch as root, or\n"
                      "boot with systemd.unified_cgroup_hierarchy=1";
    if (access(SYSTEMD_FOLDER, F_OK) < 0)
        return cgroup_fix_by_hand();
    if (root)
        return "run `hutch shutdown`; the next command has systemd make a cgroup for hutchd.\n"
               "A unit that runs `hutch serve` needs Delegate=yes";
    if (hierarchies_have(native->hierarchies, CONTROLLER_PIDS))
        return "have systemd give users that controller, and reboot:\n"
               "  sudo mkdir -p /etc/systemd/system/user@.service.d\n"
               "  printf '[Service]\\nDelegate=cpu memory pids\\n' |\n"
               "    sudo tee /etc/systemd/system/user@.service.d/delegate.conf";
    return "hutchd gets its cgroup from your own systemd, which su, sudo and cron do not start:\n"
           "  sudo loginctl enable-linger $(id -un)\n"
           "  export XDG_RUNTIME_DIR=/run/user/$(id -u) && hutch shutdown\n"
           "A unit that runs `hutch serve` needs Delegate=yes";
}

static Check check_controller(const Native *native, Controller controller, const char *without)
{
    if (hierarchies_have(native->hierarchies, controller))
        return verdict(CHECK_OK, NULL, "kept by a cgroup");
    return verdict(CHECK_WARNING, cgroup_fix(native), "%s", without);
}

static Check check_memory(Native *native)
{
    return check_controller(native, CONTROLLER_MEMORY,
                            "no cgroup: none, or a watchdog with --limits best-effort");
}

static Check check_cpu(Native *native)
{
    return check_controller(native, CONTROLLER_CPU,
                            "no cgroup: none, or whole cores with --limits best-effort");
}

static Check check_pids(Native *native)
{
    return check_controller(native, CONTROLLER_PIDS,
                            "no cgroup: it holds for each user of a sandbox apart");
}

static Check check_freezer(Native *native)
{
    return check_controller(native, CONTROLLER_FREEZER, "no cgroup: processes are sent SIGSTOP");
}

static Check check_tun(G_GNUC_UNUSED Native *native)
{
    auto_fd tun = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tun >= 0)
        return verdict(CHECK_OK, NULL, "/dev/net/tun can be opened");
    return verdict(CHECK_WARNING,
                   "sudo modprobe tun && sudo chmod 666 /dev/net/tun; in a Docker container, add "
                   "--device /dev/net/tun",
                   "only `offline` works, and no template can be built: /dev/net/tun: %s",
                   g_strerror(errno));
}

static Check check_debootstrap(G_GNUC_UNUSED Native *native)
{
    g_autofree char *carried = path_of_data("templates/debian/tools/debootstrap");
    bool present = access(carried, X_OK) == 0 || access("/usr/sbin/debootstrap", X_OK) == 0 ||
                   access("/usr/bin/debootstrap", X_OK) == 0;
    return verdict(present ? CHECK_OK : CHECK_WARNING,
                   "install the packages debootstrap and debian-archive-keyring",
                   present ? "installed"
                           : "missing, so `coding` cannot be built; `host` and images work");
}

static Check check_ripgrep(G_GNUC_UNUSED Native *native)
{
    g_autofree char *path = g_find_program_in_path("rg");
    return verdict(path ? CHECK_OK : CHECK_WARNING, "install the package ripgrep", "%s",
                   path ?: "missing, so `grep` works only for admins, in a sandbox that has it");
}

static Check check_landlock(G_GNUC_UNUSED Native *native)
{
    bool present = has_landlock();
    return verdict(present ? CHECK_OK : CHECK_WARNING,
                   "add landlock to the kernel's lsm= list; in a container, allow its system calls",
                   present ? "available"
                           : "missing, so non-admins have no tools in the local runtime");
}

static Check check_ulimits(G_GNUC_UNUSED Native *native)
{
    static const struct {
        int resource;
        char option;
    } limits[] = {{RLIMIT_CPU, 't'}, {RLIMIT_FSIZE, 'f'}, {RLIMIT_AS, 'v'}, {RLIMIT_DATA, 'd'}};
    struct rlimit limit;
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (getrlimit(limits[i].resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            return verdict(
                CHECK_WARNING, "run `hutch shutdown`, and start hutchd from a shell without it",
                "hutchd has inherited `ulimit -%c`, and so does every sandbox", limits[i].option);
    return verdict(CHECK_OK, NULL, "none on time, file size or memory");
}

/* Most hosts have none, and need none. */
static Check check_gpus(Native *native)
{
    return (Check){.status = CHECK_OK, .detail = gpus_report(native->gpus)};
}

static Check check_memory_snapshots(Native *native)
{
    g_autoptr(GError) error = NULL;
    if (memory_check(&native->provider, &(MachineSpec){0}, &error))
        return verdict(CHECK_OK, NULL, "possible, by the CRIU of the template `criu`");
    return verdict(CHECK_WARNING,
                   "run Hutch as root, with cgroups; snapshots of files need neither", "%s",
                   error->message);
}

static Check check_boot(Native *native)
{
    g_autoptr(GError) error = NULL;
    MachineSpec spec = {.host_programs = true, .resources.network.mode = NETWORK_OFFLINE};
    Machine *machine = machine_create(native, &spec, &error);
    if (!machine)
        return verdict(CHECK_FAILED,
                       "mend the checks above. An overlay needs `sudo modprobe overlay`, and /proc "
                       "needs the host's own to have nothing mounted over its files",
                       "%s", error->message);
    machine_discard(machine);
    return verdict(CHECK_OK, NULL, "one was started and removed");
}

GArray *doctor_examine(Native *native, bool boot)
{
    static const struct {
        const char *name;
        Check (*run)(Native *native);
    } all[] = {
        {"kernel", check_kernel},
        {"namespaces", check_namespaces},
        {"seccomp", check_seccomp},
        {"process trees", check_children},
        {"home", check_filesystem},
        {"user ids", check_ids},
        {"memory limit", check_memory},
        {"cpu limit", check_cpu},
        {"process limit", check_pids},
        {"pause", check_freezer},
        {"network", check_tun},
        {"debootstrap", check_debootstrap},
        {"ripgrep", check_ripgrep},
        {"landlock", check_landlock},
        {"ulimits", check_ulimits},
        {"gpus", check_gpus},
        {"memory snapshots", check_memory_snapshots},
        {"sandbox", check_boot},
    };
    GArray *checks = checks_new();
    for (size_t i = 0; i < G_N_ELEMENTS(all) - !boot; i++) {
        Check check = all[i].run(native);
        check.name = all[i].name;
        g_array_append_val(checks, check);
    }
    return checks;
}

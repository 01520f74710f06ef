#include "provider/native/memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "auth/owner.h"
#include "base/id.h"
#include "wire/fd.h"

#define IMAGES "images" /* these four are in the layer */
#define KERNEL "kernel"
#define RUNTIME "runtime" /* the home has a folder of that name too */
#define ORIGIN "origin"   /* its target is the runtime layer's place in the home */
#define TOOLS "criu"      /* in the layer below */

bool memory_check(Provider *provider, const MachineSpec *spec, GError **error)
{
    if (spec->resources.gpu.need == GPU_WANTED)
        return fail(error, ERROR_UNSUPPORTED, "it has a GPU, whose state CRIU cannot reach");
    /* Its guest could also show CRIU any filesystem, under any name. */
    if (spec->policy.containers)
        return fail(error, ERROR_UNSUPPORTED,
                    "its policy lets it run containers, whose namespaces CRIU cannot save");
    if (geteuid() != 0)
        return fail(error, ERROR_UNSUPPORTED, "CRIU needs root, and hutchd does not run as root");
    if (access("/proc/sys/kernel/ns_last_pid", F_OK) < 0)
        return fail(error, ERROR_UNSUPPORTED, "the kernel lacks CONFIG_CHECKPOINT_RESTORE");
    return hierarchies_have(((const Native *)provider)->hierarchies, CONTROLLER_FREEZER) ||
           fail(error, ERROR_UNSUPPORTED, "hutchd has no cgroup with which to freeze a sandbox");
}

static char **list_folders(const Layer *layer)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    layer_list_folders(layer, folders);
    return g_strv_builder_end(folders);
}

static char *this_kernel(void)
{
    struct utsname system;
    uname(&system);
    return g_strdup_printf("Linux %s for %s", system.release, system.machine);
}

/* They hold for one boot and one CRIU, and go with the runtime layers that nothing uses. */
static char *place_of_findings(const char *tools)
{
    char boot[64] = "";
    file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    g_autofree char *digest = digest_of(boot, tools, NULL);
    return g_strdup_printf(RUNTIME "/criu-%.16s", digest);
}

/* Completes an order for the memory in the folder `layer`, with CRIU from the folder `below`. */
static int run(const Native *native, OrderType type, MemoryOrder order, const char *layer,
               const char *below, int init, int *tap, GError **error)
{
    g_autofree char *images = g_build_filename(layer, IMAGES, NULL);
    g_autofree char *tools = g_build_filename(below, TOOLS, NULL);
    g_autofree char *findings = place_of_findings(tools);
    order.images = images;
    order.tools = tools;
    order.findings = findings;
    return launcher_memory(native->store->launcher, type, &order, init, tap, error);
}

static bool link_tree(const Native *native, const char *from, const char *to, GError **error)
{
    TreeOrder order = {(char *[]){(char *)from, NULL}, to};
    return launcher_tree(native->store->launcher, ORDER_MERGE, &order, NULL, error);
}

/* An overlay may give a file another number, but no two runtime layers were written at one time. */
static bool holds_guest(int home, const char *layer, const struct stat *running)
{
    g_autofree char *path = g_strconcat(layer, GUEST_PROGRAM, NULL);
    struct stat status;
    return fstatat(home, path, &status, 0) == 0 && status.st_size == running->st_size &&
           status.st_mtim.tv_sec == running->st_mtim.tv_sec &&
           status.st_mtim.tv_nsec == running->st_mtim.tv_nsec;
}

/* The one that the machine booted with, which may be an earlier Hutch's. */
static char *find_runtime(int home, const char *folder, GError **error)
{
    g_autofree char *link = g_build_filename(fd_path(home).text, folder, INIT_LINK, NULL);
    g_autofree char *init = g_file_read_link(link, NULL);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", init ? owner_pid(init) : 0);
    struct stat running;
    if (stat(program, &running) < 0)
        return fail_errno_null(error, "cannot find the sandbox's first process");
    auto_dir *dir = dir_open(home, RUNTIME);
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        g_autofree char *layer = g_build_filename(RUNTIME, entry->d_name, NULL);
        if (!g_str_has_suffix(layer, ".draft") && holds_guest(home, layer, &running))
            return g_steal_pointer(&layer);
    }
    return fail_null(error, ERROR_UNSUPPORTED, "the home has lost its runtime layer");
}

static bool begin_draft(const Native *native, int home, const char *folder, const char *runtime,
                        GError **error)
{
    const IdRange *ids = launcher_ids(native->store->launcher);
    g_autofree char *images = g_build_filename(folder, IMAGES, NULL);
    g_autofree char *note = g_build_filename(folder, KERNEL, NULL);
    g_autofree char *origin = g_build_filename(folder, ORIGIN, NULL);
    g_autofree char *links = g_build_filename(folder, RUNTIME, NULL);
    g_autofree char *kernel = this_kernel();
    const char *const made[] = {folder, images, note, origin};
    bool begun = mkdirat(home, folder, 0755) == 0 && mkdirat(home, images, 0755) == 0 &&
                 symlinkat(kernel, home, note) == 0 && symlinkat(runtime, home, origin) == 0;
    for (size_t i = 0; begun && i < G_N_ELEMENTS(made); i++)
        begun = fchownat(home, made[i], ids->uid.root, ids->gid.root, AT_SYMLINK_NOFOLLOW) == 0;
    return begun ? link_tree(native, runtime, links, error)
                 : fail_errno(error, "cannot make %s", folder);
}

bool memory_save(Native *native, Frozen machine, const Layer *tools, Draft *draft, GError **error)
{
    auto_fd home = open(native->store->home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autofree char *runtime = find_runtime(home, machine.folder, error);
    const Hierarchy *hierarchy = machine.cgroup->of[CONTROLLER_FREEZER];
    if (!runtime)
        return false;
    if (!hierarchy)
        return fail(error, ERROR_UNSUPPORTED, "it has no cgroup; stop it, and start it again");
    g_autofree char *freezer = g_build_filename(hierarchy->path, machine.cgroup->name, NULL);
    g_auto(GStrv) below = list_folders(tools);
    MemoryOrder order = {machine.folder, .freezer = freezer};
    return begin_draft(native, home, draft->folder, runtime, error) &&
           run(native, ORDER_DUMP, order, draft->folder, *below, machine.init, NULL, error) >= 0;
}

static bool check_kernel(const Native *native, const char *layer, GError **error)
{
    g_autofree char *note = g_build_filename(native->store->home, layer, KERNEL, NULL);
    g_autofree char *then = g_file_read_link(note, error);
    g_autofree char *now = this_kernel();
    return then &&
           (g_str_equal(then, now) ||
            fail(error, ERROR_UNSUPPORTED, "it was saved under %s, and this is %s", then, now));
}

/* Puts the layer's runtime back where it was, if that has been swept. With links of its own there,
 * a machine does not keep the images from being removed. Returns its place. */
static char *reinstate_runtime(const Native *native, const char *layer, GError **error)
{
    const char *home = native->store->home;
    g_autofree char *origin = g_build_filename(home, layer, ORIGIN, NULL);
    g_autofree char *place = g_file_read_link(origin, error);
    g_autofree char *path = place ? g_build_filename(home, place, NULL) : NULL;
    if (!place || access(path, F_OK) == 0)
        return g_steal_pointer(&place);
    g_autofree char *saved = g_build_filename(layer, RUNTIME, NULL);
    g_autofree char *id = id_new();
    g_autofree char *draft = g_strconcat(RUNTIME "/", id, ".draft", NULL);
    Launcher *launcher = native->store->launcher;
    if (link_tree(native, saved, draft, error) &&
        launcher_tree(launcher, ORDER_MOVE, &(TreeOrder){(char *[]){draft, NULL}, place}, NULL,
                      error))
        return g_steal_pointer(&place);
    launcher_remove(launcher, draft, NULL);
    if (access(path, F_OK) < 0)
        return NULL;
    g_clear_error(error); /* another restore was quicker */
    return g_steal_pointer(&place);
}

int memory_restore(Native *native, const Layer *memory, const BootOrder *order, int *tap,
                   GError **error)
{
    g_auto(GStrv) folders = list_folders(memory);
    char *runtime =
        check_kernel(native, *folders, error) ? reinstate_runtime(native, *folders, error) : NULL;
    if (!runtime)
        return -1;
    g_auto(GStrv) layers = g_strdupv(order->layers);
    g_free(*layers);
    *layers = runtime;
    BootOrder model = *order;
    model.layers = layers;
    model.tap = false;
    auto_fd init = launcher_boot(native->store->launcher, &model, -1, NULL, error);
    MemoryOrder restore = {order->folder, .cgroups_v1 = order->cgroups_v1,
                           .cgroup_v2 = order->cgroup_v2, .tap = order->tap};
    return init < 0 ? -1
                    : run(native, ORDER_RESTORE, restore, folders[0], folders[1], init, tap, error);
}

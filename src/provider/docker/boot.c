#include "provider/docker/boot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id.h"
#include "base/paths.h"
#include "engine/orders.h"
#include "provider/docker/images.h"
#include "provider/docker/plan.h"
#include "provider/docker/view.h"
#include "tree/tree.h"
#include "wire/protocol.h"

/* What package managers need. */
static char *const capabilities[] = {
    "CHOWN",  "DAC_OVERRIDE", "FOWNER",           "FSETID",     "KILL",    "SETGID",
    "SETUID", "SETPCAP",      "NET_BIND_SERVICE", "SYS_CHROOT", "SETFCAP", NULL};

/* The guest is told of no limit on processes. It would keep that by an rlimit, which here would
 * count a user's processes in every container, and on the host. */
static char *const entry_point[] = {GUEST_PROGRAM, "--listen", GUEST_RUN_FOLDER "/" GUEST_SOCKET,
                                    NULL};

LimitSet boot_keepable_limits(Engine engine, GError **error)
{
    json_auto_t *info = engine_inspect(engine, error, "/info");
    if (!info)
        return -1;
    return (json_is_true(json_object_get(info, "CpuCfsQuota")) ? LIMIT_CPU : 0) |
           (json_is_true(json_object_get(info, "MemoryLimit")) ? LIMIT_MEMORY : 0) |
           (json_is_true(json_object_get(info, "PidsLimit")) ? LIMIT_PIDS : 0);
}

/* A copy, since the engine may not see where Hutch is installed; a new one, since that may have
 * been upgraded. */
static bool place_program(const Container *container, GError **error)
{
    g_autofree char *source = path_of_program("hutch-guest");
    g_autofree char *copy = g_build_filename(container->folder, CONTAINER_PROGRAM, NULL);
    g_autofree char *data = NULL;
    size_t size = 0;
    unlink(copy);
    return g_file_get_contents(source, &data, &size, error) &&
           g_file_set_contents_full(copy, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0700,
                                    error);
}

/* What the container's root has left there may be beyond an ordinary user's power to remove. */
static bool renew_run_folder(const Container *container, GError **error)
{
    g_autofree char *mark = id_new();
    g_autofree char *path = g_build_filename(container->folder, CONTAINER_RUN_FOLDER, NULL);
    g_autofree char *aside = g_strconcat(path, "-", mark, NULL);
    return ((tree_remove(AT_FDCWD, path) || rename(path, aside) == 0) && mkdir(path, 0700) == 0) ||
           fail_errno(error, "cannot make %s", path);
}

static bool make_workspace(Details details, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(details.workspace);
    struct stat status;
    bool is_there = g_mkdir_with_parents(parent, 0700) == 0 &&
                    (mkdir(details.workspace, 0700) == 0
                         ? !details.is_open || chmod(details.workspace, 0777) == 0
                         : errno == EEXIST);
    if (!is_there || lstat(details.workspace, &status) < 0)
        return fail_errno(error, "cannot make %s", details.workspace);
    return S_ISDIR(status.st_mode) ||
           fail(error, ERROR_CONFLICT, "%s must be a folder, and not a link or a file",
                details.workspace);
}

/* An engine would leave the mounts below a read-only one writable, so those are left out. */
static bool add_mount(json_t *list, const json_t *view, Mount mount, GError **error)
{
    g_autofree char *source = view_outside(view, mount.source, error);
    return source &&
           (json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:b, s:{s:b}}", "Type", "bind",
                                                  "Source", source, "Target", mount.destination,
                                                  "ReadOnly", mount.read_only, "BindOptions",
                                                  "NonRecursive", mount.read_only)) == 0 ||
            fail(error, ERROR_INVALID, "cannot mount %s: its path is not valid UTF-8", source));
}

static json_t *list_mounts(const Container *container, const MachineSpec *spec, GError **error)
{
    g_autofree char *program = g_build_filename(container->folder, CONTAINER_PROGRAM, NULL);
    g_autofree char *run = g_build_filename(container->folder, CONTAINER_RUN_FOLDER, NULL);
    g_autofree char *workspace = g_strdup(details_of(spec).workspace);
    json_auto_t *view = view_load(container_engine(container), error);
    json_auto_t *list = json_array();
    bool listed = view && add_mount(list, view, (Mount){run, GUEST_RUN_FOLDER}, error) &&
                  add_mount(list, view, (Mount){program, GUEST_PROGRAM, true}, error) &&
                  (!workspace || add_mount(list, view, (Mount){workspace, WORKSPACE}, error));
    for (unsigned i = 0; listed && spec->mounts && i < spec->mounts->len; i++)
        listed = add_mount(list, view, g_array_index(spec->mounts, Mount, i), error);
    return listed ? json_incref(list) : NULL;
}

static bool is_offline(const MachineSpec *spec)
{
    return spec->resources.network.mode == NETWORK_OFFLINE;
}

static bool create(Container *container, const MachineSpec *spec, Limits limits, GError **error)
{
    Details details = details_of(spec);
    if (container->reference)
        g_message("the container %s is gone; a new one takes its place", container->reference);
    json_auto_t *image = docker_image_get(container_engine(container), details.image, error);
    json_auto_t *mounts = image ? list_mounts(container, spec, error) : NULL;
    if (!mounts)
        return false;
    /* No kill frees what is in /dev/shm, so it must not be able to take all. */
    json_t *host =
        json_pack("{s:O, s:s*, s:[s], s:o, s:[s], s:I, s:{s:s}}", "Mounts", mounts, "NetworkMode",
                  is_offline(spec) ? "none" : details.network, "CapDrop", "ALL", "CapAdd",
                  json_from_strings(capabilities), "SecurityOpt", "no-new-privileges", "ShmSize",
                  (json_int_t)(limits.memory / 2), "LogConfig", "Type", "none");
    /* The guest becomes the image's user for each command. */
    json_auto_t *settings = json_pack(
        "{s:s, s:o, s:s, s:s, s:s, s:s, s:{s:[s]}, s:o}", "Image", details.image, "Entrypoint",
        json_from_strings(entry_point), "User", "0:0", "WorkingDir", "/", "Hostname",
        GUEST_HOSTNAME, "StopSignal", "SIGKILL", "Healthcheck", "Test", "NONE", "HostConfig", host);
    return container_create(container, settings, limits, details.holder ?: "", error);
}

static bool furnish(Container *container, const MachineSpec *spec, GError **error)
{
    const Resources *wanted = &spec->resources;
    LimitSet kept = boot_keepable_limits(container_engine(container), error);
    json_auto_t *existing = kept >= 0 ? container_inspect(container, error) : NULL;
    Limits limits = {kept & LIMIT_CPU ? wanted->cpu : 0, kept & LIMIT_MEMORY ? wanted->memory : 0,
                     kept & LIMIT_PIDS ? wanted->pids : 0};
    return existing && (json_is_null(existing) ? create(container, spec, limits, error)
                                               : container_set_limits(container, limits, error));
}

bool boot_container(Container *container, const MachineSpec *spec, GError **error)
{
    Details details = details_of(spec);
    /* An engine connects a container anew at each start. Nothing runs in it before a command. */
    return docker_check_network(&spec->resources.network, false, error) &&
           (!details.workspace || make_workspace(details, error)) &&
           renew_run_folder(container, error) && place_program(container, error) &&
           furnish(container, spec, error) && container_start(container, error) &&
           (!is_offline(spec) || container_disconnect(container, error));
}

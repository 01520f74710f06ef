#include "engine/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "engine/nesting.h"
#include "wire/fd.h"

enum {
    CPU_PERIOD_US = 100000,
    REMOVE_PATIENCE_MS = 2000,
    DESCENDANTS_MAX = 1024,
};

typedef struct {
    char text[PATH_MAX];
} Path;

static Path path_in(const Cgroup *cgroup, const Hierarchy *hierarchy, const char *file)
{
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s/%s", hierarchy->path, cgroup->name, file);
    return path;
}

/* Whether `controller` has a hierarchy that no controller before it has. */
static bool is_first_in_its_hierarchy(const Cgroup *cgroup, Controller controller)
{
    for (Controller earlier = 0; earlier < controller; earlier++)
        if (cgroup->of[earlier] == cgroup->of[controller])
            return false;
    return cgroup->of[controller] != NULL;
}

/* A guest gets one version, so v2 only where the sandbox has nothing on v1. */
static bool has_subtree(const Cgroup *cgroup, Controller controller)
{
    if (!cgroup->delegated || !is_first_in_its_hierarchy(cgroup, controller))
        return false;
    const Hierarchy *hierarchy = cgroup->of[controller];
    for (Controller i = 0; hierarchy->v2 && i < CONTROLLER_COUNT; i++)
        if (cgroup->of[i] && !cgroup->of[i]->v2)
            return false;
    return hierarchy_can_delegate(hierarchy);
}

static void join(Cgroup *cgroup, const Hierarchy *hierarchy)
{
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if (hierarchy->controllers & 1U << i)
            cgroup->of[i] = hierarchy;
}

static void name(Cgroup *cgroup, const char *handle)
{
    *cgroup = (Cgroup){0};
    snprintf(cgroup->name, sizeof cgroup->name, "hutch-%s", handle);
}

static bool set(const Cgroup *cgroup, Controller controller, const char *file, uint64_t value)
{
    Path path = path_in(cgroup, cgroup->of[controller], file);
    return file_write_text(AT_FDCWD, path.text, "%" PRIu64, value);
}

/* Swap counts toward the limit. Its file is missing on a kernel that does not account for swap. */
static bool limit_memory(const Cgroup *cgroup, uint64_t bytes)
{
    const Controller memory = CONTROLLER_MEMORY;
    if (cgroup->of[memory]->v2)
        return set(cgroup, memory, "memory.max", bytes) &&
               (set(cgroup, memory, "memory.swap.max", 0) || errno == ENOENT);
    return set(cgroup, memory, "memory.limit_in_bytes", bytes) &&
           (set(cgroup, memory, "memory.memsw.limit_in_bytes", bytes) ||
            (errno == ENOENT && set(cgroup, memory, "memory.swappiness", 0)));
}

static bool limit_cpu(const Cgroup *cgroup, double cores)
{
    uint64_t quota = (uint64_t)(cores * CPU_PERIOD_US + 0.5); /* a new cgroup has that period */
    if (cgroup->of[CONTROLLER_CPU]->v2)
        return set(cgroup, CONTROLLER_CPU, "cpu.max", quota);
    /* v1 refuses a quota above an ancestor's, which then is the tighter limit. */
    return set(cgroup, CONTROLLER_CPU, "cpu.cfs_quota_us", quota) || errno == EINVAL;
}

bool cgroup_create(Cgroup *cgroup, const GArray *hierarchies, const char *handle,
                   const Limits *limits, GError **error)
{
    name(cgroup, handle);
    for (unsigned i = 0; i < hierarchies->len; i++) {
        const Hierarchy *hierarchy = &g_array_index(hierarchies, Hierarchy, i);
        if (!hierarchy->current)
            continue;
        if (mkdir(path_in(cgroup, hierarchy, "").text, 0755) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot make a cgroup in %s", hierarchy->path);
        join(cgroup, hierarchy);
    }
    if (limits->memory && cgroup->of[CONTROLLER_MEMORY] && !limit_memory(cgroup, limits->memory))
        return fail_errno(error, "cannot set the memory limit");
    if (limits->cpu > 0 && cgroup->of[CONTROLLER_CPU] && !limit_cpu(cgroup, limits->cpu))
        return fail_errno(error, "cannot set the CPU limit");
    if (limits->pids && cgroup->of[CONTROLLER_PIDS] &&
        !set(cgroup, CONTROLLER_PIDS, "pids.max", (uint64_t)limits->pids))
        return fail_errno(error, "cannot set the process limit");
    return true;
}

static bool make_subtree(int top, bool v2, const IdRange *ids)
{
    static const char *const given[] = {"", "/cgroup.procs", "/tasks", "/cgroup.threads",
                                        "/cgroup.subtree_control"};
    if (v2 && !file_write_text(top, "cgroup.max.descendants", "%d", DESCENDANTS_MAX))
        return false;
    if (v2)
        hierarchy_pass_controllers_on(top);
    if (mkdirat(top, CGROUP_SUBTREE, 0755) < 0 || fchmodat(top, CGROUP_SUBTREE, 0755, 0) < 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++) {
        g_autofree char *path = g_strconcat(CGROUP_SUBTREE, given[i], NULL);
        if (fchownat(top, path, ids->uid.root, ids->gid.root, 0) < 0 && errno != ENOENT)
            return false;
    }
    return true;
}

bool cgroup_delegate(Cgroup *cgroup, const IdRange *ids, GError **error)
{
    cgroup->delegated = true;
    for (Controller i = 0; i < CONTROLLER_COUNT; i++) {
        if (!has_subtree(cgroup, i))
            continue;
        Path path = path_in(cgroup, cgroup->of[i], "");
        auto_fd top = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (top < 0 || !make_subtree(top, cgroup->of[i]->v2, ids))
            return fail_errno(error, "cannot make a cgroup for containers in %s", path.text);
    }
    return true;
}

char **cgroup_delegated_mounts(const Cgroup *cgroup)
{
    g_autoptr(GStrvBuilder) mounts = g_strv_builder_new();
    for (Controller i = 0; i < CONTROLLER_COUNT; i++) {
        if (!has_subtree(cgroup, i))
            continue;
        const Hierarchy *hierarchy = cgroup->of[i];
        g_auto(GStrv) names =
            hierarchy->v2 ? g_strdupv((char *[]){"", NULL}) : hierarchy_names(hierarchy);
        for (char **one = names; *one; one++) {
            g_autofree char *place = g_build_filename(GUEST_CGROUPS, *one, NULL);
            g_strv_builder_add_many(mounts, path_in(cgroup, hierarchy, CGROUP_SUBTREE).text, place,
                                    NULL);
        }
    }
    return g_strv_builder_end(mounts);
}

void cgroup_find(Cgroup *cgroup, const GArray *hierarchies, const char *handle)
{
    name(cgroup, handle);
    for (unsigned i = 0; i < hierarchies->len; i++) {
        const Hierarchy *hierarchy = &g_array_index(hierarchies, Hierarchy, i);
        if (access(path_in(cgroup, hierarchy, "").text, F_OK) == 0)
            join(cgroup, hierarchy);
        cgroup->delegated |= access(path_in(cgroup, hierarchy, CGROUP_SUBTREE).text, F_OK) == 0;
    }
}

char **cgroup_folders(const Cgroup *cgroup, bool v2)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if (is_first_in_its_hierarchy(cgroup, i) && cgroup->of[i]->v2 == v2)
            g_strv_builder_add(
                folders,
                path_in(cgroup, cgroup->of[i], has_subtree(cgroup, i) ? CGROUP_SUBTREE : "").text);
    return g_strv_builder_end(folders);
}

int64_t cgroup_count(const Cgroup *cgroup, Counter counter)
{
    /* The number follows `key`. */
    typedef struct {
        const char *file, *key;
        int divisor;
    } Place;
    static const struct {
        Controller controller;
        Place v1, v2;
    } counters[COUNTER_COUNT] = {
        {CONTROLLER_MEMORY, {"memory.usage_in_bytes", "", 1}, {"memory.current", "", 1}},
        {CONTROLLER_CPUACCT, {"cpuacct.usage", "", 1000}, {"cpu.stat", "usage_usec ", 1}},
        {CONTROLLER_PIDS, {"pids.current", "", 1}, {"pids.current", "", 1}},
        {CONTROLLER_MEMORY,
         {"memory.oom_control", "oom_kill ", 1},
         {"memory.events", "oom_kill ", 1}},
    };
    const Hierarchy *hierarchy = cgroup->of[counters[counter].controller];
    if (!hierarchy)
        return -1;
    const Place *place = hierarchy->v2 ? &counters[counter].v2 : &counters[counter].v1;
    /* v1 counts a kill only in the victim's own cgroup. */
    bool below =
        counter == COUNTER_OOM_KILLS && !hierarchy->v2 && has_subtree(cgroup, CONTROLLER_MEMORY);
    Path path =
        path_in(cgroup, hierarchy, below ? CGROUP_SUBTREE "/memory.oom_control" : place->file);
    char text[512];
    if (!file_read_text(AT_FDCWD, path.text, text, sizeof text))
        return -1;
    const char *found = strstr(text, place->key);
    return found ? g_ascii_strtoll(found + strlen(place->key), NULL, 10) / place->divisor : -1;
}

static bool set_frozen(const Cgroup *cgroup, bool frozen)
{
    const Hierarchy *freezer = cgroup->of[CONTROLLER_FREEZER];
    if (freezer->v2)
        return set(cgroup, CONTROLLER_FREEZER, "cgroup.freeze", frozen);
    return file_write_text(AT_FDCWD, path_in(cgroup, freezer, "freezer.state").text, "%s",
                           frozen ? "FROZEN" : "THAWED");
}

static bool is_frozen(const Cgroup *cgroup)
{
    const Hierarchy *freezer = cgroup->of[CONTROLLER_FREEZER];
    char text[128];
    Path path = path_in(cgroup, freezer, freezer->v2 ? "cgroup.events" : "freezer.state");
    file_read_text(AT_FDCWD, path.text, text, sizeof text);
    return strstr(text, freezer->v2 ? "frozen 1" : "FROZEN") != NULL;
}

bool cgroup_freeze(const Cgroup *cgroup, bool frozen, Wait wait, GError **error)
{
    /* v1 sends no event, and may need telling again about a process that was starting. */
    while (set_frozen(cgroup, frozen)) {
        if (!frozen || is_frozen(cgroup))
            return true;
        if (!wait_sleep(wait, 1))
            break;
    }
    error_set_errno(error, "cannot %s the sandbox", frozen ? "freeze" : "thaw");
    set_frozen(cgroup, false);
    return false;
}

static void remove_subtrees(Cgroup *cgroup, Launcher *launcher)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if (has_subtree(cgroup, i))
            g_strv_builder_add(builder, path_in(cgroup, cgroup->of[i], "").text);
    g_auto(GStrv) tops = g_strv_builder_end(builder);
    g_autoptr(GError) error = NULL;
    if (!launcher_tree(launcher, ORDER_REMOVE_CGROUPS, &(TreeOrder){tops}, NULL, &error))
        g_warning("%s", error->message);
    cgroup->delegated = false;
}

static bool kill_listed(const char *path)
{
    g_auto(GStrv) lines = read_lines(path);
    bool found = false;
    for (char **line = lines; *line; line++) {
        pid_t pid = (pid_t)g_ascii_strtoll(*line, NULL, 10);
        found |= pid > 0 && kill(pid, SIGKILL) == 0;
    }
    return found;
}

void cgroup_kill(const Cgroup *cgroup)
{
    Path path = path_in(cgroup, cgroup->of[CONTROLLER_FREEZER], "cgroup.procs");
    Wait patience = wait_at_most(WAIT_FOREVER, REMOVE_PATIENCE_MS);
    while (kill_listed(path.text) && wait_sleep(patience, 1))
        continue;
}

void cgroup_remove(Cgroup *cgroup, Launcher *launcher)
{
    if (cgroup->delegated)
        remove_subtrees(cgroup, launcher);
    /* The last process leaves its cgroups a moment after its pidfd says that it has ended. */
    Wait patience = wait_at_most(WAIT_FOREVER, REMOVE_PATIENCE_MS);
    for (Controller i = 0; i < CONTROLLER_COUNT; i++) {
        if (!is_first_in_its_hierarchy(cgroup, i))
            continue;
        Path path = path_in(cgroup, cgroup->of[i], "");
        while (rmdir(path.text) < 0 && errno != ENOENT) {
            if (errno != EBUSY || !wait_sleep(patience, 1)) {
                g_warning("cannot remove %s: %s", path.text, g_strerror(errno));
                break;
            }
        }
    }
    memset(cgroup->of, 0, sizeof cgroup->of);
}

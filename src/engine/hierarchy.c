#include "engine/hierarchy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "wire/fd.h"

static const char *const controller_names[CONTROLLER_COUNT] = {"memory", "pids", "cpu", "cpuacct",
                                                               "freezer"};

/* Every v2 cgroup can be frozen and counts its CPU time, with no controller. */
static const unsigned BUILT_INTO_V2 = 1U << CONTROLLER_CPUACCT | 1U << CONTROLLER_FREEZER;

static unsigned controllers_in(const char *list)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \n", -1);
    unsigned found = 0;
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if (g_strv_contains((const char *const *)names, controller_names[i]))
            found |= 1U << i;
    return found;
}

/* The folder of `cgroup`, if this line of mountinfo shows it. No `controllers` stands for v2. */
static char *folder_in_mount(const char *line, unsigned controllers, const char *cgroup)
{
    const char *separator = strstr(line, controllers ? " - cgroup " : " - cgroup2 ");
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    if (!separator || g_strv_length(fields) < 6 ||
        (controllers && controllers_in(strrchr(line, ' ')) != controllers))
        return NULL;
    g_autofree char *root = g_strcompress(fields[3]);
    g_autofree char *place = g_strcompress(fields[4]);
    if (!path_is_within(cgroup, root))
        return NULL;
    g_autofree char *folder = g_build_filename(place, cgroup + strlen(root), NULL);
    return access(folder, W_OK) == 0 ? g_canonicalize_filename(folder, NULL) : NULL;
}

static char *find_folder(char **mounts, unsigned controllers, const char *cgroup)
{
    char *folder = NULL;
    for (char **line = mounts; *line && !folder; line++)
        folder = folder_in_mount(*line, controllers, cgroup);
    return folder;
}

static unsigned read_controllers(int dir, const char *name)
{
    char text[512];
    file_read_text(dir, name, text, sizeof text);
    return controllers_in(text);
}

static unsigned enable_controllers(int dir, unsigned wanted)
{
    /* Memory is first: unlike the others, it is refused while the cgroup has processes. */
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if ((wanted & 1U << i) &&
            !file_write_text(dir, "cgroup.subtree_control", "+%s", controller_names[i]))
            break;
    return read_controllers(dir, "cgroup.subtree_control");
}

static bool is_hutchd(const char *pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/exe", pid);
    g_autofree char *theirs = g_file_read_link(path, NULL);
    g_autofree char *ours = g_file_read_link("/proc/self/exe", NULL);
    return theirs && g_strcmp0(theirs, ours) == 0;
}

/* Empties a cgroup that holds only hutchd. With --detach that is two processes, as the one that
 * forked waits to hear how the start went. */
static bool move_to_leaf(int dir)
{
    char text[64];
    if (!file_read_text(dir, "cgroup.procs", text, sizeof text))
        return false;
    g_auto(GStrv) pids = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **pid = pids; *pid; pid++) {
        gint64 number = g_ascii_strtoll(*pid, NULL, 10);
        if (number != getpid() && (number != getppid() || !is_hutchd(*pid)))
            return false;
    }
    bool moved = mkdirat(dir, HIERARCHY_LEAF, 0755) == 0 || errno == EEXIST;
    for (char **pid = pids; moved && *pid; pid++)
        moved = file_write_text(dir, HIERARCHY_LEAF "/cgroup.procs", "%s", *pid);
    return moved;
}

/* In the root and in a unit without Delegate=yes, systemd switches our controllers off at its next
 * reload, and running sandboxes would lose their limits unnoticed. It has to be asked, since a
 * user's systemd may leave no mark on a cgroup that it has delegated. */
static bool systemd_keeps(const char *folder, bool is_root)
{
    if (access(SYSTEMD_FOLDER, F_OK) < 0)
        return false;
    char *unit = strrchr(folder, '/') + 1;
    if (!g_str_has_suffix(unit, ".scope") && !g_str_has_suffix(unit, ".service"))
        return is_root;
    char *manager = strstr(folder, "/user@") ? "--user" : "--system";
    char *argv[] = {"systemctl", manager, "show", "--property=Delegate", "--", unit, NULL};
    g_autofree char *answer = NULL;
    g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &answer, NULL, NULL, NULL);
    return g_strcmp0(answer, "Delegate=yes\n") != 0;
}

/* A v2 cgroup other than the root gives controllers to its children only if it has no process.
 * If we were started in the leaf, this shortens `folder` to the cgroup above. */
static unsigned claim_v2(char *folder)
{
    bool in_leaf = g_str_has_suffix(folder, "/" HIERARCHY_LEAF);
    if (in_leaf)
        *strrchr(folder, '/') = '\0';
    auto_fd dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (faccessat(dir, "cgroup.procs", W_OK, 0) < 0)
        return 0;
    unsigned offered = read_controllers(dir, "cgroup.controllers");
    bool is_root = faccessat(dir, "cgroup.type", F_OK, 0) < 0;
    bool can_enable =
        offered && !systemd_keeps(folder, is_root) && (is_root || in_leaf || move_to_leaf(dir));
    return BUILT_INTO_V2 | (can_enable ? enable_controllers(dir, offered) : 0);
}

static unsigned current_controllers(const GArray *hierarchies)
{
    unsigned all = 0;
    for (unsigned i = 0; i < hierarchies->len; i++)
        if (g_array_index(hierarchies, Hierarchy, i).current)
            all |= g_array_index(hierarchies, Hierarchy, i).controllers;
    return all;
}

static void add_current(GArray *hierarchies, bool v2)
{
    g_auto(GStrv) mounts = read_lines("/proc/self/mountinfo");
    g_auto(GStrv) memberships = read_lines("/proc/self/cgroup");
    for (char **line = memberships; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        unsigned controllers = g_strv_length(fields) == 3 ? controllers_in(fields[1]) : 0;
        if (v2 ? !g_str_has_prefix(*line, "0::") : !controllers)
            continue;
        g_autofree char *folder = find_folder(mounts, controllers, fields[2]);
        if (folder && v2)
            controllers = claim_v2(folder) & ~current_controllers(hierarchies);
        if (!folder || !controllers)
            continue;
        Hierarchy hierarchy = {g_steal_pointer(&folder), v2, true, controllers};
        g_array_append_val(hierarchies, hierarchy);
    }
}

static bool is_known(const GArray *hierarchies, const char *path)
{
    for (unsigned i = 0; i < hierarchies->len; i++)
        if (g_str_equal(g_array_index(hierarchies, Hierarchy, i).path, path))
            return true;
    return false;
}

/* A line of the record is "VERSION CONTROLLERS PATH". */
static void add_earlier(GArray *hierarchies, const char *record)
{
    g_auto(GStrv) lines = read_lines(record);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 3);
        if (g_strv_length(fields) < 3 || is_known(hierarchies, fields[2]) ||
            access(fields[2], W_OK) < 0)
            continue;
        Hierarchy hierarchy = {g_strdup(fields[2]), g_str_equal(fields[0], "2"), false,
                               (unsigned)g_ascii_strtoull(fields[1], NULL, 10)};
        g_array_append_val(hierarchies, hierarchy);
    }
}

static void hierarchy_clear(void *hierarchy)
{
    g_free(((Hierarchy *)hierarchy)->path);
}

GArray *hierarchies_load(const char *home, GError **error)
{
    g_autoptr(GArray) hierarchies = g_array_new(false, true, sizeof(Hierarchy));
    g_array_set_clear_func(hierarchies, hierarchy_clear);
    g_autofree char *record = g_build_filename(home, "cgroups", NULL);
    add_current(hierarchies, false);
    add_current(hierarchies, true);
    add_earlier(hierarchies, record);

    g_autoptr(GString) text = g_string_new("");
    for (unsigned i = 0; i < hierarchies->len; i++) {
        const Hierarchy *one = &g_array_index(hierarchies, Hierarchy, i);
        g_string_append_printf(text, "%d %u %s\n", one->v2 ? 2 : 1, one->controllers, one->path);
    }
    /* Writing nothing new lets hutchd start on a full disk, where it is needed to make room. */
    g_autofree char *old = NULL;
    g_file_get_contents(record, &old, NULL, NULL);
    if (g_strcmp0(old, text->str) != 0 &&
        !g_file_set_contents_full(record, text->str, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                  error))
        return NULL;
    return g_steal_pointer(&hierarchies);
}

bool hierarchies_have(const GArray *hierarchies, Controller controller)
{
    return current_controllers(hierarchies) & 1U << controller;
}

/* What is frozen on v1 outlasts SIGKILL, so a guest with a freezer could refuse to end. */
bool hierarchy_can_delegate(const Hierarchy *hierarchy)
{
    return hierarchy->v2 || !(hierarchy->controllers & 1U << CONTROLLER_FREEZER);
}

bool hierarchies_can_delegate(const GArray *hierarchies)
{
    for (unsigned i = 0; i < hierarchies->len; i++) {
        const Hierarchy *hierarchy = &g_array_index(hierarchies, Hierarchy, i);
        if (hierarchy->current && hierarchy_can_delegate(hierarchy))
            return true;
    }
    return false;
}

char **hierarchy_names(const Hierarchy *hierarchy)
{
    char **names = g_new0(char *, CONTROLLER_COUNT + 2);
    size_t count = 0;
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if (hierarchy->controllers & 1U << i)
            names[count++] = g_strdup(controller_names[i]);
    if (count > 1)
        names[count] = g_strjoinv(",", names);
    return names;
}

void hierarchy_pass_controllers_on(int dir)
{
    enable_controllers(dir, read_controllers(dir, "cgroup.controllers"));
}

#include "provider/docker/usage.h"

#include <sys/socket.h>

#include "base/paths.h"

#define CGROUPS "/sys/fs/cgroup"

/* A line is "NUMBER:CONTROLLERS:PATH". That of v2 names none, and comes after those of v1. */
static bool find_hierarchy(char **lines, const char *controller, const char *container_id,
                           Hierarchy *hierarchy)
{
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3 || !strstr(fields[2], container_id))
            continue;
        g_auto(GStrv) names = g_strsplit(fields[1], ",", -1);
        if (!*names || g_strv_contains((const char *const *)names, controller)) {
            *hierarchy =
                (Hierarchy){g_build_filename(CGROUPS, fields[1], fields[2], NULL), !*names};
            return true;
        }
    }
    return false;
}

void usage_find(Usage *usage, int connection, const char *container_id)
{
    static const char *const counting[CONTROLLER_COUNT] = {[CONTROLLER_MEMORY] = "memory",
                                                           [CONTROLLER_PIDS] = "pids",
                                                           [CONTROLLER_CPUACCT] = "cpuacct"};
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", peer.pid);
    g_auto(GStrv) lines = read_lines(path);
    usage_clear(usage);
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        if (counting[i] && find_hierarchy(lines, counting[i], container_id, &usage->hierarchies[i]))
            usage->cgroup.of[i] = &usage->hierarchies[i];
}

void usage_clear(Usage *usage)
{
    for (Controller i = 0; i < CONTROLLER_COUNT; i++)
        g_free(usage->hierarchies[i].path);
    *usage = (Usage){0};
}

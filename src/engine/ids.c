#include "engine/ids.h"

#include <unistd.h>

#include "base/paths.h"

/* Above the ranges that useradd and systemd hand out. */
static const uint32_t ROOT_RANGE_START = 0x70000000;

static bool parse_ids(const char *text, const char *separators, uint32_t *ids, size_t count)
{
    g_auto(GStrv) words = g_strsplit_set(text, separators, -1);
    size_t found = 0;
    for (char **word = words; *word; word++) {
        guint64 id = 0;
        if (!**word)
            continue;
        if (found == count || !g_ascii_string_to_unsigned(*word, 10, 0, UINT32_MAX, &id, NULL))
            return false;
        ids[found++] = (uint32_t)id;
    }
    return found == count;
}

/* The start of our first range in /etc/subuid or /etc/subgid that is large enough, or 0. */
static uint32_t find_subordinate(const char *path, uint32_t count)
{
    g_autofree char *by_name = g_strconcat(g_get_user_name(), ":", NULL);
    g_autofree char *by_id = g_strdup_printf("%u:", geteuid());
    g_auto(GStrv) lines = read_lines(path);
    for (char **line = lines; *line; line++) {
        uint32_t range[2];
        if ((g_str_has_prefix(*line, by_name) || g_str_has_prefix(*line, by_id)) &&
            parse_ids(strchr(*line, ':'), ": \r", range, 2) && range[1] >= count)
            return range[0];
    }
    return 0;
}

/* Inside a container, root may have few ids to give. */
static bool is_mapped(const char *path, uint32_t start)
{
    g_auto(GStrv) lines = read_lines(path);
    for (char **line = lines; *line; line++) {
        uint32_t extent[3];
        if (parse_ids(*line, " ", extent, 3) && extent[0] <= start &&
            (uint64_t)start + ID_RANGE_COUNT < (uint64_t)extent[0] + extent[2])
            return true;
    }
    return false;
}

static bool choose_for_root(const char *subordinates, const char *mapped, IdMap *map,
                            GError **error)
{
    uint32_t start = find_subordinate(subordinates, ID_RANGE_COUNT + 1);
    *map = (IdMap){.root = start ? start : ROOT_RANGE_START};
    map->first = map->root + 1;
    return is_mapped(mapped, map->root) ||
           fail(error, ERROR_UNSUPPORTED,
                "this container has no %d ids to spare for sandboxes; give root a range in %s that "
                "the container maps, or run Hutch as an ordinary user",
                ID_RANGE_COUNT + 1, subordinates);
}

static bool choose(IdRange *range, GError **error)
{
    *range = (IdRange){.count = ID_RANGE_COUNT};
    if (geteuid() == 0)
        return choose_for_root("/etc/subuid", "/proc/self/uid_map", &range->uid, error) &&
               choose_for_root("/etc/subgid", "/proc/self/gid_map", &range->gid, error);
    range->uid = (IdMap){geteuid(), find_subordinate("/etc/subuid", ID_RANGE_COUNT)};
    range->gid = (IdMap){getegid(), find_subordinate("/etc/subgid", ID_RANGE_COUNT)};
    g_autofree char *helper = g_find_program_in_path("newuidmap");
    if (!range->uid.first || !range->gid.first || !helper)
        range->uid.first = range->gid.first = range->count = 0;
    return true;
}

char *id_range_format(const IdRange *range)
{
    return g_strdup_printf("%u %u %u %u %u\n", range->uid.root, range->uid.first, range->gid.root,
                           range->gid.first, range->count);
}

bool id_range_parse(const char *text, IdRange *range)
{
    uint32_t ids[5] = {0};
    bool parsed = parse_ids(text, " \n", ids, G_N_ELEMENTS(ids));
    *range = (IdRange){{ids[0], ids[1]}, {ids[2], ids[3]}, ids[4]};
    return parsed && range->uid.root != 0;
}

bool id_range_load(const char *home, IdRange *range, GError **error)
{
    g_autofree char *path = g_build_filename(home, "ids", NULL);
    g_autofree char *recorded = NULL;
    if (g_file_get_contents(path, &recorded, NULL, NULL)) {
        if (!id_range_parse(recorded, range))
            return fail(error, ERROR_INVALID, "%s is damaged; it should hold five ids", path);
        /* With one id all files are root's, so a range that has come since can still be added. */
        if (range->count)
            return true;
    }
    if (!choose(range, error))
        return false;
    g_autofree char *text = id_range_format(range);
    return g_strcmp0(text, recorded) == 0 || g_file_set_contents(path, text, -1, error);
}

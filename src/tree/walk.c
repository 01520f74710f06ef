#include "tree/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "wire/fd.h"

/* A folder that the walk is inside. */
typedef struct {
    const char *name;
    struct stat status;
    size_t path_length;
    struct dirent **entries;
    int count;
    int next;
} Level;

typedef struct {
    dev_t device;
    ino_t inode;
    char label[];
} Link;

static size_t level_count(const Walk *walk)
{
    return walk->levels.length / sizeof(Level);
}

static Level *level_at(const Walk *walk, size_t depth)
{
    return (Level *)walk->levels.data + depth;
}

static void drop_levels(Walk *walk, size_t kept)
{
    for (; level_count(walk) > kept; walk->levels.length -= sizeof(Level)) {
        Level *level = level_at(walk, level_count(walk) - 1);
        for (int i = 0; i < level->count; i++)
            free(level->entries[i]);
        free(level->entries);
    }
}

static void walk_clear(Walk *walk)
{
    trail_clear(&walk->trail);
    drop_levels(walk, 0);
    buffer_clear(&walk->levels);
    buffer_clear(&walk->path_bytes);
    tdestroy(walk->links, free);
}

/* Cuts the path to `length` bytes, and appends `name` unless that is empty. */
static bool set_path(Walk *walk, size_t length, const char *name)
{
    Buffer *path = &walk->path_bytes;
    path->length = length;
    if (length > 0 && *name)
        buffer_put(path, "/", 1);
    buffer_put(path, name, strlen(name) + 1);
    walk->path = (const char *)path->data;
    return !path->failed;
}

static int is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool walk_enter(Walk *walk)
{
    if (!buffer_reserve(&walk->levels, sizeof(Level)) || !trail_descend(&walk->trail, walk->name))
        return false;
    Level level = {walk->name, walk->status, walk->path_bytes.length - 1};
    int folder = trail_dir(&walk->trail);
    level.count = scandirat(folder, ".", &level.entries, is_entry, compare_entries);
    if (level.count < 0) {
        auto_fd left = -1;
        trail_ascend(&walk->trail, &left);
        return false;
    }
    buffer_put(&walk->levels, &level, sizeof level);
    walk->folder = folder;
    return true;
}

bool walk_entry_vanished(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static bool leave_folder(Walk *walk, WalkStep *leave, void *context)
{
    Level level = *level_at(walk, level_count(walk) - 1);
    auto_fd folder = -1;
    bool returned = trail_ascend(&walk->trail, &folder);
    if (!returned && !walk_entry_vanished())
        return false;
    walk->depth = trail_depth(&walk->trail);
    drop_levels(walk, walk->depth);
    if (!leave)
        return true;
    if (!returned)
        return fail_with(ESTALE);
    walk->dir = trail_dir(&walk->trail);
    walk->name = level.name;
    walk->status = level.status;
    walk->folder = folder;
    return set_path(walk, level.path_length, "") && leave(walk, context);
}

static bool visit_entry(Walk *walk, WalkStep *visit, void *context)
{
    walk->dir = trail_dir(&walk->trail);
    walk->depth = trail_depth(&walk->trail);
    walk->folder = -1;
    if (fstatat(walk->dir, walk->name, &walk->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && walk->depth > 0;
    return visit(walk, context);
}

bool walk_tree(int dir, const char *name, WalkStep *visit, WalkStep *leave, void *context)
{
    __attribute__((cleanup(walk_clear))) Walk walk = {.name = name, .trail = {dir}};
    bool ok = set_path(&walk, 0, "") && visit_entry(&walk, visit, context);
    while (ok && level_count(&walk) > 0) {
        Level *level = level_at(&walk, level_count(&walk) - 1);
        if (level->next == level->count) {
            ok = leave_folder(&walk, leave, context);
            continue;
        }
        walk.name = level->entries[level->next++]->d_name;
        ok = set_path(&walk, level->path_length, walk.name) && visit_entry(&walk, visit, context);
    }
    return ok;
}

static int compare_links(const void *left, const void *right)
{
    const Link *a = left;
    const Link *b = right;
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return (a->device > b->device) - (a->device < b->device);
}

bool walk_find_link(Walk *walk, const char *label, const char **first)
{
    *first = NULL;
    if (S_ISDIR(walk->status.st_mode) || walk->status.st_nlink < 2)
        return true;
    auto_free Link *link = malloc(sizeof *link + strlen(label) + 1);
    if (!link)
        return false;
    *link = (Link){walk->status.st_dev, walk->status.st_ino};
    strcpy(link->label, label);
    Link **found = tsearch(link, &walk->links, compare_links);
    if (!found)
        return fail_with(ENOMEM);
    if (*found == link)
        link = NULL;
    else
        *first = (*found)->label;
    return true;
}

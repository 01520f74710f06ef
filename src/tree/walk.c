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

static void replace_dir(Walk *walk, int dir)
{
    if (walk->dir != walk->start)
        fd_close(&walk->dir);
    walk->dir = dir;
}

static void walk_clear(Walk *walk)
{
    replace_dir(walk, -1);
    fd_close(&walk->folder);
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

static int open_folder(int dir, const char *name, struct stat *status)
{
    auto_fd fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && fstat(fd, status) == 0 ? fd_steal(&fd) : -1;
}

/* Opens `name` in `dir` if that is still the folder of `level`. */
static int reopen(int dir, const char *name, const Level *level)
{
    struct stat status;
    auto_fd fd = open_folder(dir, name, &status);
    if (fd >= 0 &&
        (status.st_dev != level->status.st_dev || status.st_ino != level->status.st_ino)) {
        errno = ENOENT;
        return -1;
    }
    return fd_steal(&fd);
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
    auto_fd folder = open_folder(walk->dir, walk->name, &walk->status);
    if (folder < 0 || !buffer_reserve(&walk->levels, sizeof(Level)))
        return false;
    Level level = {walk->name, walk->status, walk->path_bytes.length - 1};
    level.count = scandirat(folder, ".", &level.entries, is_entry, compare_entries);
    if (level.count < 0)
        return false;
    buffer_put(&walk->levels, &level, sizeof level);
    walk->folder = fd_steal(&folder);
    return true;
}

bool walk_entry_vanished(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

/* Goes down again from the start, as far as the folders are still where they were. */
static bool retrace(Walk *walk, size_t depth)
{
    replace_dir(walk, walk->start);
    size_t reached = 0;
    for (; reached < depth; reached++) {
        const Level *level = level_at(walk, reached);
        int dir = reopen(walk->dir, level->name, level);
        if (dir < 0 && !walk_entry_vanished())
            return false;
        if (dir < 0)
            break;
        replace_dir(walk, dir);
    }
    drop_levels(walk, reached);
    return true;
}

/* Climbs out of the innermost folder. ".." is checked, or a rename could lead out of the tree. */
static bool climb(Walk *walk, WalkStep *leave, void *context)
{
    size_t depth = level_count(walk) - 1;
    Level left = *level_at(walk, depth);
    drop_levels(walk, depth);
    walk->folder = walk->dir;
    walk->dir = depth == 0 ? walk->start : reopen(walk->folder, "..", level_at(walk, depth - 1));
    if (depth > 0 && walk->dir < 0 && !retrace(walk, depth))
        return false;
    if (leave && level_count(walk) < depth)
        return fail_with(ESTALE);
    walk->name = left.name;
    walk->status = left.status;
    walk->depth = depth;
    bool ok = !leave || (set_path(walk, left.path_length, "") && leave(walk, context));
    fd_close(&walk->folder);
    return ok;
}

static bool visit_entry(Walk *walk, WalkStep *visit, void *context)
{
    walk->depth = level_count(walk);
    if (fstatat(walk->dir, walk->name, &walk->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && walk->depth > 0;
    if (!visit(walk, context))
        return false;
    if (walk->folder >= 0)
        replace_dir(walk, fd_steal(&walk->folder));
    return true;
}

bool walk_tree(int dir, const char *name, WalkStep *visit, WalkStep *leave, void *context)
{
    __attribute__((cleanup(walk_clear)))
    Walk walk = {.dir = dir, .name = name, .folder = -1, .start = dir};
    bool ok = set_path(&walk, 0, "") && visit_entry(&walk, visit, context);
    while (ok && level_count(&walk) > 0) {
        Level *level = level_at(&walk, level_count(&walk) - 1);
        if (level->next == level->count) {
            ok = climb(&walk, leave, context);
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

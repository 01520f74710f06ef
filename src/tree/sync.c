/* Writes one tree to disk, without waiting for all else that is dirty on its filesystem. */
#include "tree/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "tree/walk.h"
#include "wire/fd.h"

enum {
    ONE_BY_ONE_MAX = 100 /* each fsync() may flush the disk's cache, where syncfs() does so once */
};

static int open_entry(const Walk *walk)
{
    return openat(walk->dir, walk->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* With all the data on its way, one commit of the journal serves every fsync() that follows. */
static bool start_writing(Walk *walk, void *context)
{
    unsigned *count = context;
    if (++*count > ONE_BY_ONE_MAX)
        return fail_with(E2BIG);
    if (!S_ISREG(walk->status.st_mode))
        return !S_ISDIR(walk->status.st_mode) || walk_enter(walk);
    auto_fd file = open_entry(walk);
    return file >= 0 && sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE) == 0;
}

/* What cannot be opened, such as a link or a whiteout, is written with its folder. */
static bool finish_writing(Walk *walk, void *context)
{
    (void)context;
    if (S_ISDIR(walk->status.st_mode))
        return walk_enter(walk) && fsync(walk->folder) == 0;
    if (!S_ISREG(walk->status.st_mode))
        return true;
    auto_fd file = open_entry(walk);
    return file >= 0 && fsync(file) == 0;
}

bool tree_sync(int dir)
{
    unsigned count = 0;
    if (walk_tree(dir, ".", start_writing, NULL, &count))
        return walk_tree(dir, ".", finish_writing, NULL, NULL);
    return errno == E2BIG && syncfs(dir) == 0;
}

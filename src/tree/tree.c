#include "tree/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tree/walk.h"
#include "wire/fd.h"

static bool remove_now(Walk *walk, void *context)
{
    (void)context;
    int flags = S_ISDIR(walk->status.st_mode) ? AT_REMOVEDIR : 0;
    return unlinkat(walk->dir, walk->name, flags) == 0 || errno == ENOENT;
}

static bool remove_entry(Walk *walk, void *context)
{
    if (remove_now(walk, context))
        return true;
    /* A mount point answers EBUSY, full or not, and so is never entered. */
    if (errno != ENOTEMPTY)
        return false;
    /* Without CAP_DAC_OVERRIDE a read-only folder must first be opened up. */
    if ((walk->status.st_mode & S_IRWXU) != S_IRWXU &&
        faccessat(walk->dir, walk->name, R_OK | W_OK | X_OK, AT_EACCESS) < 0 &&
        fchmodat(walk->dir, walk->name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    return walk_enter(walk) || errno == ENOENT;
}

bool tree_remove(int dir, const char *name)
{
    if (strcmp(basename(name), "..") == 0)
        return fail_with(EINVAL);
    return walk_tree(dir, name, remove_entry, remove_now, NULL) || errno == ENOENT;
}

static bool add_size(Walk *walk, void *context)
{
    uint64_t *bytes = context;
    const char *counted = NULL;
    if (!walk_find_link(walk, "", &counted))
        return false;
    if (!counted)
        *bytes += (uint64_t)walk->status.st_blocks * S_BLKSIZE;
    /* A folder that has just been made may not have its owner yet. */
    return !S_ISDIR(walk->status.st_mode) || walk_enter(walk) || walk_entry_vanished() ||
           errno == EACCES;
}

bool tree_size(int dir, uint64_t *bytes)
{
    *bytes = 0;
    return walk_tree(dir, ".", add_size, NULL, bytes);
}

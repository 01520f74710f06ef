#include "template/sentry.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "wire/fd.h"

enum {
    /* inotify misses a write through a memory map or a new hard link, and a mount. */
    TRUST_MS = 10000,
    ZFS_MAGIC = 0x2fc12fc1,
    CHANGES = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE |
              IN_DELETE_SELF | IN_MOVE_SELF,
};

void sentry_clear(Sentry *sentry)
{
    fd_close(&sentry->inotify);
}

bool sentry_vouches(Sentry *sentry, const Step *step)
{
    char events[4096];
    struct stat folder;
    while (read(sentry->inotify, events, sizeof events) > 0)
        sentry->trusted_until = 0;
    /* A folder above may have been replaced. */
    if (stat(step->folder, &folder) < 0 || !status_unchanged(&folder, &sentry->folder))
        sentry->trusted_until = 0;
    return now_ms() < sentry->trusted_until;
}

static bool is_local(const char *folder)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     ZFS_MAGIC};
    struct statfs disk = {0};
    statfs(folder, &disk);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((uint32_t)disk.f_type == local[i])
            return true;
    return false;
}

static bool is_named_directly(const Step *step, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, step->folder);
    g_autofree char *real = realpath(path, NULL);
    return g_strcmp0(path, real) == 0;
}

static bool can_watch(const Step *step, const GPtrArray *items, dev_t device)
{
    bool direct = is_local(step->folder) && is_named_directly(step, step->script);
    for (char **input = step->inputs; direct && input && *input; input++)
        direct = is_named_directly(step, *input);
    for (guint i = 0; direct && i < items->len; i++) {
        const Item *item = items->pdata[i];
        direct = item->status.st_dev == device &&
                 (item->kind == ITEM_FOLDER || item->status.st_nlink == 1);
    }
    return direct;
}

/* Whether the folder was being watched already, and so all through the listing. */
static bool watch(const Sentry *sentry, const Step *step, const char *name)
{
    g_autofree char *path = g_build_filename(step->folder, name, NULL);
    return inotify_add_watch(sentry->inotify, path, CHANGES | IN_MASK_CREATE) < 0 &&
           errno == EEXIST;
}

void sentry_post(Sentry *sentry, const Step *step, const GPtrArray *items)
{
    sentry->trusted_until = 0;
    if (stat(step->folder, &sentry->folder) < 0 || !can_watch(step, items, sentry->folder.st_dev))
        return;
    if (sentry->inotify < 0)
        sentry->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    bool all_watched = watch(sentry, step, ".");
    for (guint i = 0; i < items->len; i++) {
        const Item *item = items->pdata[i];
        all_watched &= item->kind != ITEM_FOLDER || watch(sentry, step, item->name);
    }
    sentry->trusted_until = all_watched ? now_ms() + TRUST_MS : 0;
}

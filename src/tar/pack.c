#include "tar/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tar/extras.h"
#include "tar/names.h"
#include "tar/write.h"
#include "tree/layer.h"
#include "wire/fd.h"

typedef struct {
    const char *path;
    const char *as;
    FileVetter *vet;
    bool is_layer;
    TarWriter writer;
    TarEntry entry;
    TarFailure *failure;
    bool explained;
} Packing;

static bool set_name(Packing *packing, const Walk *walk)
{
    const char *top = walk->depth > 0 && strcmp(packing->as, ".") == 0 ? "" : packing->as;
    int length =
        snprintf(packing->entry.name, PATH_MAX, "%s%s%s%s", top, *top && *walk->path ? "/" : "",
                 walk->path, S_ISDIR(walk->status.st_mode) ? "/" : "");
    return length < PATH_MAX || tar_refuse_long_name(packing->failure);
}

/* `fd` is the open file or folder, or -1. */
static bool put_entry(Packing *packing, EntryType type, const struct stat *status, int fd)
{
    TarEntry *entry = &packing->entry;
    entry->type = type;
    entry->mode = status->st_mode & ALLPERMS;
    entry->uid = status->st_uid;
    entry->gid = status->st_gid;
    entry->size = type == TYPE_FILE ? status->st_size : 0;
    entry->mtime = packing->is_layer ? status->st_mtim : (struct timespec){status->st_mtime};
    entry->xattrs.length = entry->extents.length = 0;
    entry->sparse_version = 0;
    if (packing->is_layer && fd >= 0 &&
        !(extras_read_xattrs(entry, fd) && extras_find_holes(entry, fd)))
        return false;
    if (entry->sparse_version)
        return tar_write_sparse(&packing->writer, entry, fd);
    return tar_write_header(&packing->writer, entry) &&
           tar_write_file(&packing->writer, fd, (uint64_t)entry->size);
}

/* Writes a hard link in place of an inode that the archive already has. `fd` is a file's data. */
static bool put_inode(Packing *packing, Walk *walk, EntryType type, int fd)
{
    const char *first = NULL;
    if (!walk_find_link(walk, packing->entry.name, &first))
        return false;
    if (first)
        strcpy(packing->entry.target, first);
    return put_entry(packing, first ? TYPE_HARD_LINK : type, &walk->status, fd);
}

/* The name may stand for something else by now, so the header describes what was opened. */
static bool pack_file(Packing *packing, Walk *walk)
{
    auto_fd fd =
        openat(walk->dir, walk->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &walk->status) < 0)
        return walk_entry_vanished();
    return !S_ISREG(walk->status.st_mode) ||
           ((!packing->vet || packing->vet(walk->dir, walk->name, fd)) &&
            put_inode(packing, walk, TYPE_FILE, fd));
}

static bool pack_symlink(Packing *packing, Walk *walk)
{
    ssize_t length = readlinkat(walk->dir, walk->name, packing->entry.target, PATH_MAX - 1);
    if (length < 0)
        return walk_entry_vanished() || errno == EINVAL;
    packing->entry.target[length] = '\0';
    return put_inode(packing, walk, TYPE_SYMLINK, -1);
}

static bool pack_by_type(Packing *packing, Walk *walk)
{
    mode_t mode = walk->status.st_mode;
    if (S_ISDIR(mode))
        return walk_enter(walk) ? put_entry(packing, TYPE_FOLDER, &walk->status, walk->folder)
                                : walk_entry_vanished();
    if (strcmp(packing->entry.name, ".") == 0 && walk->depth == 0)
        return fail_with(ENOTDIR);
    if (S_ISREG(mode))
        return pack_file(packing, walk);
    if (S_ISLNK(mode))
        return pack_symlink(packing, walk);
    if (S_ISFIFO(mode))
        return put_inode(packing, walk, TYPE_FIFO, -1);
    return walk->depth > 0 || tar_refuse(packing->failure, EINVAL, "it is a socket or a device");
}

/* An empty file whose name is `prefix` and `name`, in the folder that `length` bytes of the walk's
 * path lead to. */
static bool put_mark(Packing *packing, const Walk *walk, size_t length, const char *prefix,
                     const char *name)
{
    if (snprintf(packing->entry.name, PATH_MAX, "%.*s%s%s", (int)length, walk->path, prefix,
                 name) >= PATH_MAX)
        return tar_refuse_long_name(packing->failure);
    return put_entry(packing, TYPE_FILE, &(struct stat){0}, -1);
}

static bool pack_for_layer(Packing *packing, Walk *walk)
{
    if (walk->depth == 0)
        return walk_enter(walk);
    if (name_is_reserved(walk->path))
        return true;
    size_t length = strlen(walk->path);
    /* No archive holds a socket, but what it took the place of must stay hidden. */
    if (is_whiteout(walk) || S_ISSOCK(walk->status.st_mode))
        return put_mark(packing, walk, length - strlen(walk->name), WHITEOUT_PREFIX, walk->name);
    if (strncmp(walk->name, WHITEOUT_PREFIX, strlen(WHITEOUT_PREFIX)) == 0)
        return tar_refuse(packing->failure, EINVAL,
                          "in an image, a name that starts with .wh. stands for a deleted file");
    return pack_by_type(packing, walk) && (walk->folder < 0 || !is_opaque(walk->folder) ||
                                           put_mark(packing, walk, length, "/", OPAQUE_NAME));
}

static bool pack_entry(Walk *walk, void *context)
{
    Packing *packing = context;
    *packing->entry.target = '\0';
    if (set_name(packing, walk) &&
        (packing->is_layer ? pack_for_layer : pack_by_type)(packing, walk))
        return true;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%s%s", packing->path, *walk->path ? "/" : "", walk->path);
    packing->explained = true;
    return tar_explain(packing->failure, "pack", name);
}

static bool pack_tree(Packing *packing, int dir, const char *name)
{
    *packing->failure->message = '\0';
    bool ok = walk_tree(dir, name, pack_entry, NULL, packing) && tar_write_flush(&packing->writer);
    buffer_clear(&packing->writer.pending);
    buffer_clear(&packing->entry.xattrs);
    buffer_clear(&packing->entry.extents);
    return ok || (!packing->explained && tar_explain(packing->failure, "pack", name));
}

static bool add_path(const char *path, const char *as, FileVetter *vet, Sink sink,
                     TarFailure *failure)
{
    Packing packing = {.path = path, .as = as, .vet = vet, .writer = {sink}, .failure = failure};
    return pack_tree(&packing, AT_FDCWD, path);
}

bool tar_add_path(const char *path, const char *as, Sink sink, TarFailure *failure)
{
    return add_path(path, as, NULL, sink, failure);
}

bool tar_add_bytes(const char *as, mode_t mode, const void *data, size_t size, Sink sink,
                   TarFailure *failure)
{
    TarWriter writer = {sink};
    TarEntry entry = {
        .type = TYPE_FILE,
        .mode = mode & ALLPERMS,
        .size = (int64_t)size,
        .mtime = {time(NULL)},
    };
    *failure->message = '\0';
    bool ok =
        (snprintf(entry.name, PATH_MAX, "%s", as) < PATH_MAX || tar_refuse_long_name(failure)) &&
        tar_write_header(&writer, &entry) && tar_write_bytes(&writer, data, size) &&
        tar_write_flush(&writer);
    buffer_clear(&writer.pending);
    return ok || tar_explain(failure, "pack", as);
}

bool tar_finish(Sink sink, TarFailure *failure)
{
    static const char end[2 * TAR_BLOCK];
    *failure->message = '\0';
    return sink.write(sink.context, end, sizeof end) || tar_explain(failure, "finish", "");
}

bool tar_pack(const char *path, const char *as, Sink sink, TarFailure *failure)
{
    return tar_pack_vetted(path, as, NULL, sink, failure);
}

bool tar_pack_vetted(const char *path, const char *as, FileVetter *vet, Sink sink,
                     TarFailure *failure)
{
    return add_path(path, as, vet, sink, failure) && tar_finish(sink, failure);
}

bool tar_pack_layer(int dir, Sink sink, TarFailure *failure)
{
    Packing packing = {
        .path = "", .as = ".", .is_layer = true, .writer = {sink}, .failure = failure};
    return pack_tree(&packing, dir, ".") && tar_finish(sink, failure);
}

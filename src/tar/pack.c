#include "tar/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tar/write.h"
#include "tree/walk.h"
#include "wire/fd.h"

typedef struct {
    const char *path;
    const char *as;
    FileVetter *vet;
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

static bool put_header(Packing *packing, EntryType type, const struct stat *status)
{
    TarEntry *entry = &packing->entry;
    entry->type = type;
    entry->mode = status->st_mode & ALLPERMS;
    entry->uid = status->st_uid;
    entry->gid = status->st_gid;
    entry->size = type == TYPE_FILE ? status->st_size : 0;
    entry->mtime = status->st_mtim;
    return tar_write_header(&packing->writer, entry);
}

/* Writes a hard link in place of an inode that the archive already has. `fd` is a file's data. */
static bool put_inode(Packing *packing, Walk *walk, EntryType type, int fd)
{
    const char *first = NULL;
    if (!walk_find_link(walk, packing->entry.name, &first))
        return false;
    if (first)
        strcpy(packing->entry.target, first);
    return put_header(packing, first ? TYPE_HARD_LINK : type, &walk->status) &&
           tar_write_file(&packing->writer, fd, (uint64_t)packing->entry.size);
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
    *packing->entry.target = '\0';
    if (S_ISDIR(mode))
        return walk_enter(walk) ? put_header(packing, TYPE_FOLDER, &walk->status)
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

static bool pack_entry(Walk *walk, void *context)
{
    Packing *packing = context;
    if (set_name(packing, walk) && pack_by_type(packing, walk))
        return true;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%s%s", packing->path, *walk->path ? "/" : "", walk->path);
    packing->explained = true;
    return tar_explain(packing->failure, "pack", name);
}

static bool add_path(const char *path, const char *as, FileVetter *vet, Sink sink,
                     TarFailure *failure)
{
    Packing packing = {.path = path, .as = as, .vet = vet, .writer = {sink}, .failure = failure};
    *failure->message = '\0';
    bool ok =
        walk_tree(AT_FDCWD, path, pack_entry, NULL, &packing) && tar_write_flush(&packing.writer);
    buffer_clear(&packing.writer.pending);
    return ok || (!packing.explained && tar_explain(failure, "pack", path));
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

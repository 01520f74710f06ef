#include "tar/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tar/names.h"
#include "tar/places.h"
#include "tar/read.h"
#include "tree/tree.h"
#include "tree/walk.h"
#include "tree/xattrs.h"
#include "wire/fd.h"

typedef struct {
    int root;
    bool is_layer;
    TarFailure *failure;
    TarReader reader;
    Places places;

    /* Where the entry goes. The folder stays open, since the next entry most often goes there. */
    char path[PATH_MAX];
    const char *name;
    char dir_path[PATH_MAX];
    int dir;

    /* What a hard link points at. */
    char target_path[PATH_MAX];
} Unpacking;

static void unpacking_free(Unpacking **unpacking)
{
    if (!*unpacking)
        return;
    tar_reader_clear(&(*unpacking)->reader);
    places_clear(&(*unpacking)->places);
    fd_close(&(*unpacking)->dir);
    free(*unpacking);
}

/* Turns a name from the archive into a clean path with no link before its last part. */
static bool locate(Unpacking *unpacking, const char *name, char *path)
{
    char clean[PATH_MAX];
    if (!name_clean(name, clean) ||
        (!unpacking->is_layer && (*name == '/' || name_has_dot_dot(name))))
        return tar_refuse(unpacking->failure, EPERM,
                          name == unpacking->reader.entry.name
                              ? "its name leads outside the folder being filled"
                              : "it is a hard link to something outside the folder being filled");
    const char *last = name_split(clean, path);
    bool resolved = !unpacking->is_layer || strcmp(path, unpacking->dir_path) == 0;
    return (resolved || name_resolve(unpacking->root, path)) && name_append(path, last);
}

static bool explain_not_folder(const Unpacking *unpacking)
{
    return errno == ENOTDIR && tar_refuse(unpacking->failure, ENOTDIR,
                                          "a file or symbolic link stands where it needs a folder");
}

/* A folder that a layer changes without naming it keeps its time, as under umoci and Docker. */
static bool keep_mtime(Unpacking *unpacking, const char *path, int dir)
{
    struct stat status;
    Place *place = places_get(&unpacking->places, path, unpacking->failure);
    if (!place || place->has_mtime)
        return place != NULL;
    if (fstat(dir, &status) < 0)
        return false;
    place->has_mtime = true;
    place->mtime = status.st_mtim;
    return true;
}

static bool open_parent(Unpacking *unpacking, bool create)
{
    char parent[PATH_MAX];
    unpacking->name = name_split(unpacking->path, parent);
    if (unpacking->dir >= 0 && strcmp(parent, unpacking->dir_path) == 0)
        return true;
    auto_fd dir = name_open_folder(unpacking->root, parent, create);
    if (dir < 0 || (unpacking->is_layer && !keep_mtime(unpacking, parent, dir)))
        return false;
    fd_close(&unpacking->dir);
    unpacking->dir = fd_steal(&dir);
    strcpy(unpacking->dir_path, parent);
    return true;
}

/* Notes that the entry is this layer's, and with it each folder that it is in. */
static bool claim(Unpacking *unpacking)
{
    char path[PATH_MAX];
    strcpy(path, unpacking->path);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        Place *place = places_get(&unpacking->places, path, unpacking->failure);
        if (!place || place->from_archive)
            return place != NULL;
        place->from_archive = true;
    }
    return true;
}

/* Walks from a whiteout's object, or from "." for an opaque folder. */
static bool remove_if_lower(Walk *walk, void *context)
{
    Unpacking *unpacking = context;
    char path[PATH_MAX];
    bool named = name_append(strcpy(path, unpacking->path), walk->path);
    if (named && name_is_reserved(path))
        return true;
    const Place *place = named ? places_find(&unpacking->places, path) : NULL;
    if (strcmp(walk->name, ".") != 0 && (!place || !place->from_archive))
        return tree_remove(walk->dir, walk->name);
    return !S_ISDIR(walk->status.st_mode) ||
           (walk_enter(walk) && keep_mtime(unpacking, path, walk->folder));
}

static bool apply_whiteout(Unpacking *unpacking)
{
    char name[PATH_MAX];
    strcpy(name, basename(unpacking->path));
    bool opaque = strcmp(name, OPAQUE_NAME) == 0;
    const char *object = opaque ? "" : name + strlen(WHITEOUT_PREFIX);
    if (!opaque && (!*object || strcmp(object, ".") == 0 || strcmp(object, "..") == 0))
        return tar_refuse(unpacking->failure, EBADMSG, "it is a whiteout that names no entry");
    if (!open_parent(unpacking, false))
        return errno == ENOENT || errno == ENOTDIR;
    name_append(strcpy(unpacking->path, unpacking->dir_path), object);
    return walk_tree(unpacking->dir, opaque ? "." : object, remove_if_lower, NULL, unpacking) ||
           errno == ENOENT;
}

/* Gives `name` in `dir`, or with "" `dir` itself, its owner, and says which mode it may have. */
static bool set_owner(const Unpacking *unpacking, int dir, const char *name, mode_t *mode)
{
    const TarEntry *entry = &unpacking->reader.entry;
    const int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    *mode = entry->mode & ~(mode_t)(S_ISUID | S_ISGID);
    if (!unpacking->is_layer)
        return true;
    bool valid = (uint64_t)entry->uid < (uid_t)-1 && (uint64_t)entry->gid < (gid_t)-1;
    if (valid && fchownat(dir, name, (uid_t)entry->uid, (gid_t)entry->gid, flags) == 0) {
        *mode = entry->mode;
        return true;
    }
    /* EINVAL is an id that this user namespace does not map. */
    return (!valid || errno == EINVAL) && fchownat(dir, name, 0, 0, flags) == 0;
}

/* After the owner, whose change would clear a capability. */
static bool set_xattrs(const Unpacking *unpacking, int fd)
{
    const Buffer *stored = &unpacking->reader.entry.xattrs;
    if (!unpacking->is_layer)
        return true;
    if (!xattrs_clear(fd))
        return false;
    for (Reader xattrs = {stored->data, stored->length}; xattrs.left > 0;) {
        const char *name = reader_string(&xattrs);
        size_t size = reader_u32(&xattrs);
        /* Filesystems refuse with many errors; ext4 says ENOSPC for a value over one block. */
        if (!xattr_is_reserved(name))
            (void)fsetxattr(fd, name, xattrs.data, size, 0);
        xattrs.data += size;
        xattrs.left -= size;
    }
    return true;
}

/* Each of these makes the entry as `name`, and fails with EEXIST, untouched, if that is taken. */
typedef bool Maker(Unpacking *unpacking, const char *name);

static bool make_file(Unpacking *unpacking, const char *name)
{
    struct timespec mtime = unpacking->reader.entry.mtime;
    mode_t mode = 0;
    auto_fd fd = openat(unpacking->dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    /* NFS reports a full disk only when the file is closed. */
    if (tar_read_data(&unpacking->reader, fd) && set_owner(unpacking, fd, "", &mode) &&
        set_xattrs(unpacking, fd) && fchmod(fd, mode) == 0 &&
        futimens(fd, (struct timespec[]){mtime, mtime}) == 0 && close(fd_steal(&fd)) == 0)
        return true;
    int number = errno;
    unlinkat(unpacking->dir, name, 0);
    return fail_with(number);
}

static bool make_symlink_or_fifo(Unpacking *unpacking, const char *name)
{
    const TarEntry *entry = &unpacking->reader.entry;
    int dir = unpacking->dir;
    bool is_fifo = entry->type == TYPE_FIFO;
    mode_t mode = 0;
    return (is_fifo ? mkfifoat(dir, name, 0600) : symlinkat(entry->target, dir, name)) == 0 &&
           set_owner(unpacking, dir, name, &mode) &&
           (!is_fifo || fchmodat(dir, name, mode, 0) == 0) &&
           utimensat(dir, name, (struct timespec[]){entry->mtime, entry->mtime},
                     AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make_hard_link(Unpacking *unpacking, const char *name)
{
    char parent[PATH_MAX];
    const char *target = name_split(unpacking->target_path, parent);
    auto_fd dir = name_open_folder(unpacking->root, parent, false);
    if (dir >= 0 && linkat(dir, target, unpacking->dir, name, 0) == 0)
        return true;
    return errno == ENOENT ? tar_refuse(unpacking->failure, ENOENT,
                                        "it is a hard link to something that is missing")
                           : explain_not_folder(unpacking);
}

static bool move_into_place(const Unpacking *unpacking, const char *draft)
{
    int dir = unpacking->dir;
    if (renameat(dir, draft, dir, unpacking->name) == 0)
        return true;
    if (errno != EISDIR)
        return false;
    if (!unpacking->is_layer)
        return tar_refuse(unpacking->failure, EISDIR, "a folder of that name is in its way");
    return tree_remove(dir, unpacking->name) && renameat(dir, draft, dir, unpacking->name) == 0;
}

static bool place(Unpacking *unpacking, Maker *make)
{
    if (make(unpacking, unpacking->name))
        return true;
    if (errno != EEXIST)
        return false;
    char draft[32];
    snprintf(draft, sizeof draft, ".part-%08x%08x", arc4random(), arc4random());
    bool ok = make(unpacking, draft) && move_into_place(unpacking, draft);
    /* A rename onto another link of the same file succeeds too, and leaves both names. */
    int number = errno;
    unlinkat(unpacking->dir, draft, 0);
    return ok || fail_with(number);
}

static int make_folder(const Unpacking *unpacking)
{
    int dir = unpacking->dir;
    const char *name = *unpacking->name ? unpacking->name : ".";
    if (mkdirat(dir, name, S_IRWXU) < 0 && errno != EEXIST)
        return -1;
    int fd = name_open_own_folder(dir, name);
    if (fd < 0 && errno == ENOTDIR && unpacking->is_layer && unlinkat(dir, name, 0) == 0 &&
        mkdirat(dir, name, S_IRWXU) == 0)
        fd = name_open_own_folder(dir, name);
    return fd;
}

/* The folder stays open to its owner until places_finish_folders(). */
static bool place_folder(Unpacking *unpacking)
{
    Place *place = places_get(&unpacking->places, unpacking->path, unpacking->failure);
    auto_fd fd = place ? make_folder(unpacking) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return explain_not_folder(unpacking);
    place->has_mode = place->has_mtime = true;
    place->mtime = unpacking->reader.entry.mtime;
    return set_owner(unpacking, fd, "", &place->mode) && set_xattrs(unpacking, fd) &&
           ((status.st_mode & S_IRWXU) == S_IRWXU || fchmod(fd, status.st_mode | S_IRWXU) == 0 ||
            errno == EPERM);
}

static bool is_left_out(const Unpacking *unpacking)
{
    EntryType type = unpacking->reader.entry.type;
    if (type != TYPE_HARD_LINK)
        return type == TYPE_CHARACTER_DEVICE || type == TYPE_BLOCK_DEVICE ||
               (type == TYPE_FIFO && !unpacking->is_layer);
    const Place *target = places_find(&unpacking->places, unpacking->target_path);
    return (target && target->left_out) ||
           (unpacking->is_layer && name_is_reserved(unpacking->target_path));
}

static bool place_entry(Unpacking *unpacking)
{
    EntryType type = unpacking->reader.entry.type;
    bool left_out = is_left_out(unpacking);
    Place *known = left_out ? places_get(&unpacking->places, unpacking->path, unpacking->failure)
                            : places_find(&unpacking->places, unpacking->path);
    if (known)
        known->left_out = left_out;
    if (left_out)
        return known && (!unpacking->is_layer || tree_remove(unpacking->dir, unpacking->name));
    if (type == TYPE_FOLDER)
        return place_folder(unpacking);
    return place(unpacking, type == TYPE_FILE        ? make_file
                            : type == TYPE_HARD_LINK ? make_hard_link
                                                     : make_symlink_or_fifo);
}

static bool unpack_entry(Unpacking *unpacking)
{
    const TarEntry *entry = &unpacking->reader.entry;
    const char *path = unpacking->path;
    if (!locate(unpacking, entry->name, unpacking->path) ||
        (entry->type == TYPE_HARD_LINK &&
         !locate(unpacking, entry->target, unpacking->target_path)))
        return false;
    if (!*path && entry->type != TYPE_FOLDER)
        return tar_refuse(unpacking->failure, EISDIR,
                          "an entry that is no folder has no name of its own");
    if (unpacking->is_layer ? name_is_reserved(path) : !*path)
        return true;
    if (unpacking->is_layer &&
        strncmp(basename(path), WHITEOUT_PREFIX, strlen(WHITEOUT_PREFIX)) == 0)
        return apply_whiteout(unpacking);
    if (!open_parent(unpacking, true))
        return explain_not_folder(unpacking);
    return (!unpacking->is_layer || claim(unpacking)) && place_entry(unpacking);
}

bool tar_unpack(int dir, UnpackMode mode, Source source, TarFailure *failure)
{
    __attribute__((cleanup(unpacking_free))) Unpacking *unpacking = calloc(1, sizeof *unpacking);
    *failure->message = '\0';
    if (!unpacking)
        return tar_explain(failure, "unpack", "");
    unpacking->root = dir;
    unpacking->dir = -1;
    unpacking->is_layer = unpacking->reader.end_optional = mode == UNPACK_LAYER;
    unpacking->failure = unpacking->reader.failure = failure;
    unpacking->reader.source = source;
    int found = 0;
    do
        found = tar_read_entry(&unpacking->reader);
    while (found == 1 && unpack_entry(unpacking));
    int number = errno;
    const Place *unfinished = places_finish_folders(&unpacking->places, dir);
    if (found == 0)
        return !unfinished || tar_explain(failure, "unpack", unfinished->path);
    errno = number;
    return tar_explain(failure, "unpack", unpacking->reader.entry.name);
}
